// What has been spent: today in the top bar, and over time as a chart.
import type { VNode } from "preact";
import type { DailyUse, Grouping, UsageTotals } from "../../../api/usage-report.ts";
import { formatCost, formatCount, plural } from "../../../base/format.ts";
import { COLOURS, roundUp } from "../../batch-report/chart.ts";
import { changed, useQueryParts } from "./address.ts";
import { api } from "./api.ts";
import { POLL_MS, useLoaded } from "./live.ts";
import { Choices, Empty, projectName, useTitle, Waiting } from "./parts.tsx";

const DAY_MS = 86_400_000;
const SLOW_POLL_MS = 5 * POLL_MS;
const PERIODS = [7, 30, 90];
const GROUPINGS: Grouping[] = ["project", "agent", "model"];
const OTHERS = "#8a90a0";
const compact = (count: number): string => count.toLocaleString("en", { notation: "compact" });

/** In UTC, as the engine counts them. */
const dayAt = (daysAgo: number): string => new Date(Date.now() - daysAgo * DAY_MS).toISOString().slice(0, 10);

/** A cost that is known only in part must not read as the whole. */
const costOf = ({ costUsd, knownCostUsd }: UsageTotals): string =>
  costUsd === null && knownCostUsd > 0 ? `over ${formatCost(knownCostUsd)}` : formatCost(costUsd);

export function SpendToday(): VNode {
  const load = (signal: AbortSignal) =>
    Promise.all([api("GET /v1/usage", { query: { since: dayAt(0) }, signal }), api("GET /subscription", { signal })]);
  const [today, quota] = useLoaded("today", load, { everyMs: SLOW_POLL_MS }).data ?? [];
  const [used, cap] = [quota?.creditsUsedUsd ?? 0, quota?.limits.maxSpendUsd];
  return (
    <span class="spend dim">
      {today && (
        <span title="Since midnight, UTC">
          Today <b>{costOf(today)}</b>
        </span>
      )}
      {typeof cap === "number" && (
        <span>
          <meter aria-label="This month's spend" value={used} max={cap} high={0.8 * cap} /> {formatCost(used)} of{" "}
          {formatCost(cap)} this month
        </span>
      )}
    </span>
  );
}

interface ChartProps {
  uses: DailyUse[];
  days: number;
  inTokens: boolean;
  colourOf(name: string | null): string;
}

function Chart({ uses, days, inTokens, colourOf }: ChartProps): VNode {
  const amountOf = (use: DailyUse): number => (inTokens ? use.totalTokens : use.knownCostUsd);
  const textOf = (amount: number): string => (inTokens ? compact(amount) : formatCost(amount));
  const byDay = Map.groupBy(uses, ({ day }) => day);
  const columns = Array.from({ length: days }, (_, at) => dayAt(days - 1 - at));
  const totalOf = (day: string): number => (byDay.get(day) ?? []).reduce((sum, use) => sum + amountOf(use), 0);
  const top = 4 * roundUp((Math.max(...columns.map(totalOf)) || 1) / 4);
  const summary = columns.filter(totalOf).map((day) => `${day}: ${textOf(totalOf(day))}`);
  return (
    <div class="bars" role="img" aria-label={`${inTokens ? "Tokens" : "Cost"} by day. ${summary.join(", ")}`}>
      <div class="scale">
        {[4, 3, 2, 1, 0].map((n) => (
          <span key={n}>{textOf((n * top) / 4)}</span>
        ))}
      </div>
      <div class="plot">
        {columns.map((day) => (
          <div key={day}>
            {byDay
              .get(day)
              ?.toSorted((a, b) => colourOf(a.name).localeCompare(colourOf(b.name)))
              .map((use) => (
                <i
                  key={use.name}
                  title={`${day} · ${use.name ?? "none"} · ${textOf(amountOf(use))}`}
                  style={{ height: `${(100 * amountOf(use)) / top}%`, background: colourOf(use.name) }}
                />
              ))}
          </div>
        ))}
      </div>
      <div class="days">
        {[0, Math.floor(days / 2), days - 1].map((at) => (
          <span key={at}>{columns[at]}</span>
        ))}
      </div>
    </div>
  );
}

export function UsagePage(): VNode {
  const parts = useQueryParts();
  const days = PERIODS.find((period) => `${period}` === parts.days) ?? 30;
  const by = GROUPINGS.find((grouping) => grouping === parts.by) ?? "project";
  const inTokens = parts.in === "tokens";
  const load = (signal: AbortSignal) =>
    Promise.all([
      api("GET /v1/usage", { query: { since: dayAt(days - 1) }, signal }),
      api("GET /v1/usage/daily", { query: { by, days }, signal }),
    ]);
  const loaded = useLoaded(`${by} ${days}`, load, { everyMs: SLOW_POLL_MS });
  const [report, daily] = loaded.data ?? [];
  useTitle("Usage");
  const rows = {
    project: report?.byProject.map((row) => ({ ...row, name: row.project })),
    agent: report?.byAgent.map((row) => ({ ...row, name: row.agent })),
    model: report?.byModel.map((row) => ({ ...row, name: row.model })),
  }[by];
  const colourOf = (name: string | null): string =>
    COLOURS[rows?.findIndex((row) => row.name === name) ?? -1] ?? OTHERS;
  return (
    <div class="column">
      <div class="heading">
        <h1>Usage</h1>
        <div class="filters">
          <Choices
            label="Group by"
            look="segments"
            links={GROUPINGS.map((one) => [`By ${one}`, changed({ by: one }), one === by])}
          />
          <Choices
            label="Measure"
            look="segments"
            links={[
              ["Cost", changed({ in: undefined }), !inTokens],
              ["Tokens", changed({ in: "tokens" }), inTokens],
            ]}
          />
          <Choices
            label="Period"
            look="segments"
            links={PERIODS.map((one) => [`${one} days`, changed({ days: one }), one === days])}
          />
        </div>
      </div>
      {!report && <Waiting on={loaded} what="usage" />}
      {report?.calls === 0 && (
        <Empty title={`No model calls in ${days} days`}>
          <p>Start a prompt, and its tokens and cost show here.</p>
        </Empty>
      )}
      {report && daily && report.calls > 0 && (
        <>
          <dl class="tiles">
            <div class="card">
              <dt>Cost</dt>
              <dd>{costOf(report)}</dd>
            </div>
            <div class="card">
              <dt>Tokens</dt>
              <dd>{compact(report.totalTokens)}</dd>
            </div>
            <div class="card">
              <dt>Model calls</dt>
              <dd>{formatCount(report.calls)}</dd>
            </div>
          </dl>
          <div class="card padded">
            <Chart uses={daily.days} days={days} inTokens={inTokens} colourOf={colourOf} />
            {report.callsOfUnknownCost > 0 && (
              <p class="dim">Costs leave out {plural(report.callsOfUnknownCost, "call")} with no known price.</p>
            )}
          </div>
          <div class="card">
            <table class="numbers">
              <thead>
                <tr>
                  <th class="capital">{by}</th>
                  <th>Calls</th>
                  <th>Tokens</th>
                  <th>Cost</th>
                </tr>
              </thead>
              <tbody>
                {rows?.map((row) => (
                  <tr key={row.name}>
                    <td title={row.name ?? undefined}>
                      <i class="swatch" style={{ background: colourOf(row.name) }} />
                      {row.name === null ? `No ${by}` : by === "project" ? projectName(row.name) : row.name}
                    </td>
                    <td>{formatCount(row.calls)}</td>
                    <td>{formatCount(row.totalTokens)}</td>
                    <td>{costOf(row)}</td>
                  </tr>
                ))}
              </tbody>
            </table>
          </div>
        </>
      )}
    </div>
  );
}
