import { readFileSync } from "node:fs";
import { loadavg } from "node:os";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { ScriptError } from "../../scripts/programs.mjs";
import { mapBounded } from "../../src/base/bounded.ts";
import { CALL_MODEL, standIn } from "../../test/batch/support.ts";
import { type Server, startServer } from "../../test/server/support.ts";
import type { Group, Row } from "../benchmark.ts";
import { descendantsOf, pssInMegabytes } from "../processes.ts";

const TURNS = 200;
const USERS = 10;
const LISTINGS = 3000;
const HEALTH_TARGET_MS = 100;
const TICKS_PER_SECOND = 100;

interface Load {
  name: string;
  events: number;
  /** What the agent runs between two events. */
  pause: string;
}
const LOADS: Load[] = [
  { name: "one event a second each", events: 15, pause: "sleep 1" },
  { name: "as fast as they can", events: 1000, pause: ":" },
];

/** It calls the model, which holds it until every turn has, and then counts aloud. */
const agentFor = ({ events, pause }: Load): string => `${CALL_MODEL}
i=0; while [ $i -lt ${events} ]; do
  echo '{"type":"stream_event","event":{"type":"content_block_delta","delta":{"text":"'$i' "}}}'
  i=$((i + 1)); ${pause}
done; answer done`;

function cpuSecondsOf(pid: number): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(" ").slice(13, 15).map(Number);
  return (user + system) / TICKS_PER_SECOND;
}

async function call(server: Server, route: string, key: string, body?: object): Promise<Response> {
  const response = await server.call(route, { key, body });
  if (!response.ok) throw new ScriptError(`${route} answered ${await response.text()}`);
  return response;
}

/** How many of the agent's events came in their places, in a turn that ended well. */
async function followTurn(server: Server, key: string, box: string): Promise<number> {
  const body = { parts: [{ type: "text", text: btoa("count") }], backend: { type: "claude-code" } };
  const response = await call(server, `POST /v1/sandboxes/${box}/runtime/agents/run/stream`, key, body);
  let text = "";
  let status: unknown;
  const events = response.body?.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
  for await (const { event, data } of events ?? []) {
    if (event === "message.part.updated") text += JSON.parse(data).delta;
    if (event === "done") status = JSON.parse(data).status;
  }
  return status === "completed" ? text.split(" ").filter((word, at) => word === String(at)).length : 0;
}

const PROBE = `for (;;) {
  const began = performance.now();
  await (await fetch(process.argv[1] + "/health")).text();
  console.log(performance.now() - began);
  await Bun.sleep(20);
}`;

/** Times the health route from a process of its own, as this one is busy reading the events. */
async function startProbe(server: Server): Promise<() => Promise<number[]>> {
  const probe = Bun.spawn([process.execPath, "--eval", PROBE, server.url], { env: {} });
  const [first, rest] = probe.stdout.tee();
  await first.getReader().read();
  return async () => {
    probe.kill();
    const lines = (await new Response(rest).text()).trim().split("\n").slice(1);
    return lines.map(Number).sort((a, b) => a - b);
  };
}

const figure = (what: string, ours: string): Row => ({ what: `  ${what}`, ours, result: "" });

async function* measure(server: Server, boxes: { key: string; id: string }[], load: Load): AsyncIterable<Row> {
  standIn(server.world, agentFor(load));
  const [allWaiting, go] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
  let waiting = 0;
  server.model.setScript(async () => {
    if (++waiting === TURNS) allWaiting.resolve();
    await go.promise;
    return { text: "Go." };
  });
  const turns = boxes.map(({ key, id }) => followTurn(server, key, id));
  await Promise.race([allWaiting.promise, ...turns]);
  if (waiting < TURNS) throw new ScriptError(`A turn ended while only ${waiting} of ${TURNS} had begun`);
  const pid = server.pid();
  const sandboxesMb = descendantsOf(pid).reduce((sum, one) => sum + pssInMegabytes(one), 0);
  const descriptors = [...new Bun.Glob("*").scanSync({ cwd: `/proc/${pid}/fd`, onlyFiles: false })].length;

  const endProbe = await startProbe(server);
  const [began, cpuBefore] = [performance.now(), cpuSecondsOf(pid)];
  go.resolve();
  const received = await Promise.all(turns);
  const waits = await endProbe();
  const [seconds, cpu] = [(performance.now() - began) / 1000, cpuSecondsOf(pid) - cpuBefore];
  const sent = TURNS * load.events;
  const lost = received.reduce((left, count) => left - count, sent);
  yield {
    what: `${TURNS} turns at once on a server, ${load.name}`,
    ours: `${lost} of ${sent} events lost`,
    result: "",
    target: { text: "none", met: lost === 0 },
  };
  yield figure("time, and the server's CPU", `${seconds.toFixed(1)} s, ${cpu.toFixed(1)} s`);
  const [median, worst] = [waits[waits.length >> 1], waits.at(-1) as number];
  yield {
    ...figure("/health, median and worst", `${median.toFixed(1)} ms, ${worst.toFixed(0)} ms`),
    target: { text: `≤ ${HEALTH_TARGET_MS} ms`, met: worst <= HEALTH_TARGET_MS },
  };
  yield figure(
    "server, and each sandbox",
    `${pssInMegabytes(pid).toFixed(0)} MB, ${(sandboxesMb / TURNS).toFixed(1)} MB PSS`,
  );
  yield figure("the server's open files", String(descriptors));
}

export const server: Group = async function* ({ world }) {
  await using running = await startServer({ build: world.binary });
  // A sandbox sees only the folders of the PATH that are there when it starts.
  standIn(running.world, "");
  const keys: string[] = [];
  for (let user = 0; user < USERS; user++) keys.push((await running.createKey(`user-${user}`)).key);
  const inTurn = (count: number): string[] => Array.from({ length: count }, (_, at) => keys[at % USERS]);

  let began = performance.now();
  const boxes = await mapBounded(inTurn(TURNS), 8, async (key) => ({
    key,
    id: (await (await call(running, "POST /v1/sandboxes", key, {})).json()).id as string,
  }));
  const perSecond = (count: number): string => `${((count * 1000) / (performance.now() - began)).toFixed(0)} a second`;
  yield { what: "sandboxes started through a server", ours: perSecond(TURNS), result: "" };
  began = performance.now();
  await mapBounded(inTurn(LISTINGS), 16, async (key) => (await call(running, "GET /v1/batches", key)).text());
  yield { what: "small requests with a key", ours: perSecond(LISTINGS), result: "" };

  for (const load of LOADS) yield* measure(running, boxes, load);
  yield figure("the machine's load average", loadavg()[0].toFixed(1));
};
