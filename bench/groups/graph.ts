import { join } from "node:path";
import { RIVALS } from "../../scripts/paths.mjs";
import { shellQuote } from "../../src/base/shell.ts";
import { createClient } from "../../src/client/client.ts";
import { openJournal } from "../../src/client/driving.ts";
import type { Graph } from "../../src/formats/graph/graph.ts";
import { Runner } from "../../src/graph/run/runner.ts";
import { RunState } from "../../src/graph/run/state.ts";
import { graphFile, route } from "../../test/graph/support.ts";
import type { Bench, Group } from "../benchmark.ts";
import { atMostTimes, interleave, type Timing } from "../compare.ts";

const ROUNDS = 5;
const COMMAND_STEPS = 100;

const loopOf = (steps: number): Graph => ({
  nodes: [{ kind: "command", id: "step", run: "true" }],
  entry: [{ node: "step", task: {} }],
  edges: [
    {
      kind: "routes",
      from: ["step"],
      to: { nodes: ["step"] },
      maxTraversals: steps - 1,
      when: [{ pointer: "/ok", equals: true }],
    },
    { kind: "routes", from: ["step"], to: { finish: "done" } },
  ],
  check: {},
  budget: { maxIterations: 1, maxTokens: 1 },
});

/** The real runner and the engine's real journal. A step with an effect `waits` until its start is stored. */
async function timeSteps({ world }: Bench, steps: number, waits: boolean): Promise<number> {
  const client = createClient({ kind: "local", home: world.tangleHome, env: world.env });
  const id = `run_${crypto.randomUUID().slice(-12)}`;
  const state = new RunState(id, "none", {
    graph: loopOf(steps),
    params: {},
    source: { name: "", origin: "file", text: "" },
  });
  using journal = await openJournal(client, id);
  async function perform(step) {
    const stored = step.begin();
    await (waits ? stored : new Promise(setImmediate));
    return { result: { ok: true }, changesId: "none" };
  }
  const startedAt = performance.now();
  await new Runner({ client, state, journal, lanes: [], seats: undefined, watcher: {}, perform }).run();
  if (state.walk.log.length !== steps + 1) throw new Error(`It took ${state.walk.log.length} steps`);
  return performance.now() - startedAt;
}

export const graph: Group = async function* (bench) {
  const { world, tangle } = bench;
  const clocks: Record<string, () => Promise<number>> = {
    "LangGraph.js": async () => Number(await world.sh(`node ${shellQuote(join(RIVALS, "langgraph-steps.js"))} 1000`)),
    "1,000 graph steps": () => timeSteps(bench, 1000, false),
    "10,000 graph steps": () => timeSteps(bench, 10_000, false),
    "1,000 that each wait for the journal": () => timeSteps(bench, 1000, true),
    "10,000 that each wait for the journal": () => timeSteps(bench, 10_000, true),
  };
  const timings = Object.keys(clocks).map((name): Timing => ({ name, samples: [] }));
  await timeSteps(bench, 1000, true);
  for (let round = 0; round < ROUNDS; round++)
    for (const { name, samples } of timings) samples.push(await clocks[name]());
  for (const { samples } of timings) samples.sort((a, b) => a - b);
  const [theirs, thousand, tenThousand, waiting, tenThousandWaiting] = timings;
  yield atMostTimes(1, thousand, theirs);
  yield atMostTimes(11, tenThousand, thousand);
  yield atMostTimes(1, waiting, theirs);
  yield atMostTimes(11, tenThousandWaiting, waiting);

  const again = { when: { pointer: "/ok", equals: true }, maxTraversals: COMMAND_STEPS - 1 };
  const edges = [route("step", "step", again), route("step", { finish: "done" })];
  const file = graphFile(world, { nodes: [{ id: "step", run: "true" }], entry: ["step"], edges });
  const [commands] = await interleave(
    3,
    [{ name: `${COMMAND_STEPS} \`true\` nodes, with checkpoints`, run: () => tangle("graph", "run", file) }],
    1,
  );
  yield { ...atMostTimes(1, commands, thousand), against: undefined, result: "", target: undefined };
};
