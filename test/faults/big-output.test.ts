import { expect, test } from "bun:test";
import { standIn } from "../batch/support.ts";
import { commands, graphFile, visit } from "../graph/support.ts";
import { createWorld, type World } from "../support/world.ts";
import { familyOf, readProc } from "./processes.ts";

const BYTES = process.env.TANGLE_TEST_LONG ? 1e9 : 25e7;
const FLOOD = `yes ${"0123456789".repeat(10)} | head -c ${BYTES - 4}; echo end`;
const MAX_MEGABYTES = 220;

const peakMegabytes = (pid: number) => Number(/^VmHWM:\s+(\d+)/m.exec(readProc(pid, "status"))?.[1] ?? 0) / 1024;

/** Waits for the command, holding it, the engine and the guests to the limit. */
async function inBoundedMemory<T>(world: World, cli: number, finished: Promise<T>) {
  const peaks = { cli: 0, engine: 0, guest: 0 };
  function measure() {
    const family = { ...familyOf(world), cli: [cli] };
    for (const name of Object.keys(peaks)) peaks[name] = Math.max(peaks[name], ...family[name].map(peakMegabytes));
  }
  const timer = setInterval(measure, 100);
  const result = await finished.finally(() => clearInterval(timer));
  measure();
  if (process.env.TANGLE_TEST_LONG) console.log("Peak megabytes:", peaks);
  expect(Object.entries(peaks).filter(([, peak]) => peak === 0 || peak > MAX_MEGABYTES)).toEqual([]);
  expect(Number.parseInt(await world.sh(`du -sm ${world.tangleHome}`), 10)).toBeLessThan(50);
  return result;
}

function run(world: World, args: string[]) {
  const { child, finished } = world.start([...args, "--json"]);
  return inBoundedMemory(world, child.pid, finished);
}

test("exec passes on all of a flood to a reader that starts late", async () => {
  await using world = createWorld();
  const script = 'exec "$@" > >(sleep 1; wc -c)';
  const { child, finished } = world.spawn([
    "bash",
    "-c",
    script,
    "-",
    world.binary,
    "exec",
    await world.create(),
    FLOOD,
  ]);
  const { exitCode, stdout } = await inBoundedMemory(world, child.pid, finished);
  expect([exitCode, Number(stdout)]).toEqual([0, BYTES]);
});

test("a check that prints a flood gives its verdict and its last lines", async () => {
  await using world = createWorld();
  standIn(world, "answer Done");
  const { json } = await run(world, [
    "agent",
    "prompt",
    "Work",
    "--from",
    await world.repo(),
    "--verify",
    FLOOD,
    "--allow-empty",
  ]);
  expect([json.success, json.verification.output.slice(-4)]).toEqual([true, "end\n"]);
});

test("a command node that prints a flood keeps the end of it", async () => {
  await using world = createWorld();
  const graph = graphFile(world, { nodes: commands({ flood: FLOOD }), entry: ["flood"] });
  const { json } = await run(world, ["graph", "run", graph]);
  expect([json.outcome, visit(json, "flood#1").result.stdout.trim().slice(-3)]).toEqual(["winner", "end"]);
});
