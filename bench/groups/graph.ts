import { join } from "node:path";
import { RIVALS } from "../../scripts/paths.mjs";
import { shellQuote } from "../../src/base/shell.ts";
import { Ledger } from "../../src/engine/budget/ledger.ts";
import { openStore } from "../../src/engine/store/open.ts";
import type { Graph } from "../../src/formats/graph/graph.ts";
import { RunState } from "../../src/graph/run/state.ts";
import { Runner } from "../../src/runs/graph/runner.ts";
import { logOf } from "../../src/runs/records.ts";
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

/** The real runner and the real log, which stores each step's start before the step does anything. */
async function timeSteps({ world }: Bench, steps: number): Promise<number> {
  const id = `run_${crypto.randomUUID().slice(-12)}`;
  const home = world.write(id, {});
  using store = openStore(home);
  const state = new RunState(id, "none", {
    graph: loopOf(steps),
    params: {},
    source: { name: "", origin: "file", text: "" },
  });
  const log = logOf(home, id).open();
  const { signal } = new AbortController();
  const context = { store, ledger: new Ledger(store), signal };
  function record(data) {
    const at = Date.now();
    log.append({ event: "graph", data, at });
    state.apply({ ...data, at });
  }
  async function perform(step) {
    step.begin();
    await new Promise(setImmediate);
    return { result: { ok: true }, changesId: "none" };
  }
  const startedAt = performance.now();
  await new Runner({ context, signal, state, blank: { runId: id }, record, perform } as never).run();
  log.close();
  if (state.walk.log.length !== steps + 1) throw new Error(`It took ${state.walk.log.length} steps`);
  return performance.now() - startedAt;
}

export const graph: Group = async function* (bench) {
  const { world, tangle } = bench;
  const clocks: Record<string, () => Promise<number>> = {
    "LangGraph.js": async () => Number(await world.sh(`node ${shellQuote(join(RIVALS, "langgraph-steps.js"))} 1000`)),
    "1,000 graph steps": () => timeSteps(bench, 1000),
    "10,000 graph steps": () => timeSteps(bench, 10_000),
  };
  const timings = Object.keys(clocks).map((name): Timing => ({ name, samples: [] }));
  await timeSteps(bench, 1000);
  for (let round = 0; round < ROUNDS; round++)
    for (const { name, samples } of timings) samples.push(await clocks[name]());
  for (const { samples } of timings) samples.sort((a, b) => a - b);
  const [theirs, thousand, tenThousand] = timings;
  yield atMostTimes(1, thousand, theirs);
  yield atMostTimes(11, tenThousand, thousand);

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
