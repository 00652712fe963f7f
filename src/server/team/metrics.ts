// The server's figures for Prometheus. They name users, so they have a port of their own, which only the operator opens.
import { Counter, Gauge, Histogram, Registry } from "@prometheus-io/client";
import type { UsageTotals } from "../../api/usage-report.ts";
import { freeBytes } from "../../base/full-disk.ts";
import { VERSION } from "../../base/local-engine.ts";
import { tryRead } from "../../base/try-read.ts";
import type { Front } from "./front.ts";
import type { User, Users } from "./users.ts";

type Sample = [labels: Record<string, string>, value: number];

const LAG_PROBE_MS = 100;

const runsOf = ({ engine }: User): Sample[] =>
  engine.store.runs
    .totals<{ status: string; count: number }>("status, count(*) AS count", "WHERE +parentId IS NULL GROUP BY status")
    .map(({ status, count }) => [{ status }, count]);

const usageOf =
  (figure: keyof Omit<UsageTotals, "costUsd">) =>
  ({ engine }: User): Sample[] =>
    engine.store.usage.totalsBy("model").map((row) => [{ model: row.model ?? "" }, row[figure]]);

/** Returns the handler of the metrics' port. */
export function metricsOf(front: Front, users: Users, home: string): (request: Request) => Promise<Response> {
  const registry = new Registry();
  const registers = [registry];

  /** A figure that is read when it is asked for. */
  function add(name: string, help: string, labelNames: string[], read: () => Sample[]): void {
    const Kind = name.endsWith("_total") ? Counter : Gauge;
    const metric: Counter<string> | Gauge<string> = new Kind({ name, help, labelNames, registers, collect });
    function collect(): void {
      metric.reset();
      for (const [labels, value] of read()) metric.inc(labels, value);
    }
  }
  const addOne = (name: string, help: string, read: () => number): void => add(name, help, [], () => [[{}, read()]]);
  // One damaged database hides nobody else's figures.
  const addForUsers = (name: string, help: string, labelNames: string[], read: (user: User) => Sample[]): void =>
    add(name, help, ["user", ...labelNames], () =>
      users
        .all()
        .flatMap((user) =>
          (tryRead(() => read(user)) ?? []).map(([labels, value]): Sample => [{ user: user.name, ...labels }, value]),
        ),
    );

  add("tangle_build_info", "The server's version.", ["version"], () => [[{ version: VERSION }, 1]]);
  addOne("tangle_open_requests", "Requests and streams that have not ended.", () => front.openCount);
  addOne("tangle_damaged_users", "Users whose database cannot be opened.", () => users.brokenCount);
  addOne("tangle_disk_free_bytes", "Room left for the Tangle home.", () => freeBytes(home));
  addOne("process_resident_memory_bytes", "The server's resident memory.", () => process.memoryUsage.rss());
  addOne("process_cpu_seconds_total", "The server's CPU time.", () => {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1e6;
  });
  addForUsers("tangle_running_sandboxes", "Sandboxes that are running.", [], ({ engine }) => [
    [{}, engine.pool.runningIds.length],
  ]);
  addForUsers("tangle_runs", "Stored runs.", ["status"], runsOf);
  addForUsers("tangle_model_calls_total", "Model calls that have ended.", ["model"], usageOf("calls"));
  addForUsers("tangle_model_unpriced_calls_total", "Calls of unknown cost.", ["model"], usageOf("callsOfUnknownCost"));
  addForUsers("tangle_model_tokens_total", "Tokens, in and out.", ["model"], usageOf("totalTokens"));
  addForUsers("tangle_model_cost_usd_total", "What the priced calls cost.", ["model"], usageOf("knownCostUsd"));

  const requests = new Counter({
    name: "tangle_requests_total",
    help: "Requests that have ended, but for passed health checks.",
    labelNames: ["status"],
    registers,
  });
  front.onEnd = (status) => requests.inc({ status });

  const lag = new Histogram({
    name: "tangle_event_loop_lag_seconds",
    help: "How late a timer ran: the wait that every request shares.",
    buckets: [0.01, 0.05, 0.1, 0.25, 1, 5],
    registers,
  });
  let last = performance.now();
  setInterval(() => {
    const now = performance.now();
    lag.observe(Math.max(0, now - last - LAG_PROBE_MS) / 1000);
    last = now;
  }, LAG_PROBE_MS).unref();

  return async ({ url }) =>
    URL.parse(url)?.pathname === "/metrics"
      ? new Response(await registry.metrics(), { headers: { "content-type": registry.contentType } })
      : new Response("Only /metrics is here.\n", { status: 404 });
}
