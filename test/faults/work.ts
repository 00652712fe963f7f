// Each kind of work: how a user starts it, and what they must find when its command has ended, however it did.
import assert from "node:assert/strict";
import { graphFile, route } from "../graph/support.ts";
import { until, type World } from "../support/world.ts";
import { stampsIn, taskFor, unitOf, type Witness } from "./witness.ts";

export interface Scene {
  world: World;
  witness: Witness;
  repo: string;
  harness: string;
  /** The budget to begin with, and to add whenever it runs out. */
  tokens: number;
  /** The victims so far. */
  killed: string[];
  /** A prompt or a fleet is soon over, so it is run again until it has had this many. */
  minKills: number;
}

type Ended = Awaited<ReturnType<World["tangle"]>>;

export interface Work {
  /** The user's next command. */
  next(): string[];
  /** Checks the promises, and says whether the work is done. */
  review(ended: Ended): Promise<boolean>;
  /** The user deletes it. */
  discard(): Promise<unknown>;
}

const MODEL = "anthropic/claude-sonnet-4-6";
const ranOut = ({ stdout }: Ended) => /budget_exhausted"(?!: ?0)/i.test(stdout);
const ask = async (world: World, ...args: string[]) => (await world.ok([...args, "--json"])).json;
const stampsShown = async (world: World, ...args: string[]) => stampsIn((await world.ok(args)).stdout);
const sandboxIds = async (world: World): Promise<string[]> => (await ask(world, "sandbox", "list")).map(({ id }) => id);

const turnsEnded = (world: World) =>
  until(async () => !(await ask(world, "engine", "status")).activeWork, "the engine's work to end");

function assertKept({ written }: Witness, found: string[]) {
  for (const stamp of written) assert(found.includes(stamp), `${stamp} was written, and is lost`);
}

function assertAgentsKilled({ killed }: Scene, failures: number) {
  assert(failures <= killed.filter((victim) => victim === "agent").length, "An agent is blamed for another's death");
}

function capOf({ witness: { tally }, tokens }: Scene) {
  let [cap, usedBefore] = [tokens, 0];
  return {
    flags: () => ["--max-tokens", String(cap)],
    check: () => assert(tally.tokens - usedBefore <= cap, `${tally.tokens - usedBefore} tokens passed a cap of ${cap}`),
    raise() {
      cap += tokens;
    },
    /** For work whose every command has a budget of its own. */
    renew() {
      usedBefore = tally.tokens;
      cap += tokens;
    },
  };
}

function prompt(scene: Scene): Work {
  const { world, witness, repo, harness } = scene;
  const cap = capOf(scene);
  let turns = 0;
  let box: string | undefined;
  return {
    next: () => [
      ...["agent", "prompt", taskFor(`p${++turns}`), "--harness", harness, "--model", MODEL, "--verify", witness.check],
      ...(box ? ["--box", box] : ["--from", repo, ...witness.flags]),
      ...cap.flags(),
    ],
    async review(ended) {
      // A sandbox whose client died while it was being made is listed until it has been removed.
      await turnsEnded(world);
      [box] = await sandboxIds(world);
      assertKept(witness, box ? await stampsShown(world, "sandbox", "diff", box) : []);
      cap.check();
      cap.renew();
      if (ended.exitCode === 0) assert(witness.finished.has(ended.json.response), "It passed without its check");
      else if (ended.stdout && /^(AGENT|VERIFY)_FAILED/.test(ended.json.errorCode)) assertAgentsKilled(scene, 1);
      return ended.exitCode === 0 && scene.killed.length >= scene.minKills;
    },
    discard: () => world.ok(["sandbox", "delete", "--force", box as string]),
  };
}

function fleet(scene: Scene): Work {
  const { world, witness, repo, harness } = scene;
  const cap = capOf(scene);
  const agentIds = ["a", "b"];
  let runs = 0;
  return {
    next() {
      runs++;
      const agents = agentIds.map((agentId) => ({ agentId, task: taskFor(`${agentId}${runs}`) }));
      const file = `${world.write("fleet", { "agents.json": JSON.stringify(agents) })}/agents.json`;
      const flags = ["--fleet-id", `f${runs}`, "--from", repo, "--harness", harness, "--model", MODEL];
      return ["fleet", "run", "--agents", file, ...flags, ...cap.flags()];
    },
    async review(ended) {
      await turnsEnded(world);
      const id = `f${runs}`;
      const machines = (await world.tangle(["fleet", "get", id, "--json"])).json.machines ?? [];
      const diffs = [
        ...agentIds.map((agentId) => ["fleet", "diff", id, agentId]),
        ...machines.map(({ sandboxId }) => ["sandbox", "diff", sandboxId]),
      ];
      const shown = await Promise.all(diffs.map((args) => world.tangle(args)));
      assertKept(witness, stampsIn(shown.map(({ stdout }) => stdout).join()));
      witness.written.clear();
      cap.check();
      cap.renew();
      await world.tangle(["fleet", "delete", id, "--diffs"]);
      return ended.exitCode === 0 && scene.killed.length >= scene.minKills;
    },
    discard: async () => {},
  };
}

function batch(scene: Scene): Work {
  const { world, witness, repo, harness } = scene;
  const cap = capOf(scene);
  const units = ["t0", "t1", "t2", "t3"];
  const verdicts = new Map<string, unknown>();
  let batchId: string;
  return {
    next: () => [
      ...["batch", "run", "--backend", `x=${harness}:${MODEL}`, "--idempotency-key", "k", "--concurrency", "2"],
      ...units.flatMap((unit) => ["--task", `${unit}=${taskFor(unit)}`]),
      ...["--from", repo, "--verify", witness.check, ...witness.flags, ...cap.flags()],
    ],
    async review(ended) {
      cap.check();
      if (ranOut(ended)) cap.raise();
      batchId ??= (await ask(world, "batch", "list"))[0]?.batchId;
      const { results = [] } = batchId ? await ask(world, "batch", "show", batchId) : {};
      const now = new Map<string, unknown>(results.map((result) => [result.taskId, result]));
      for (const [unit, verdict] of verdicts) assert.deepEqual(now.get(unit), verdict, `${unit}'s verdict changed`);
      for (const result of results) if (/passed|failed/.test(result.status)) verdicts.set(result.taskId, result);
      assertAgentsKilled(scene, results.filter(({ status }) => status === "failed").length);
      if (verdicts.size < units.length) return false;
      const kept: string[] = [];
      for (const { taskId, response } of results.filter(({ status }) => status === "passed")) {
        assert(witness.finished.has(response), `${taskId} passed without its check`);
        assert.deepEqual(await stampsShown(world, "batch", "diff", batchId, taskId, "x"), [response]);
        kept.push(response);
      }
      assert.deepEqual(kept.sort(), [...witness.finished].sort(), "Finished work is missing");
      return true;
    },
    async discard() {
      await turnsEnded(world);
      await world.ok(["batch", "delete", batchId, "--force"]);
    },
  };
}

function graph(scene: Scene): Work {
  const { world, witness, repo, harness } = scene;
  const cap = capOf(scene);
  const [agents, commands] = [
    ["first", "left", "last"],
    ["right", "join"],
  ];
  const file = graphFile(world, {
    nodes: [...agents.map((id) => ({ id })), ...commands.map((id) => ({ id, run: witness.command(id) }))],
    edges: [route("first", ["left", "right"]), route(["left", "right"], "join"), route("join", "last")],
    entry: ["first"],
    check: { command: witness.check },
  });
  const start = [file, "--from", repo, "--seat", `${harness}/${MODEL}`, ...witness.flags];
  let runId: string;
  return {
    next: () => ["graph", "run", ...(runId ? ["--resume", runId] : start), ...cap.flags()],
    async review(ended) {
      cap.check();
      if (ranOut(ended)) cap.raise();
      if (ended.stdout.includes("was ended before it began")) await world.ok(["graph", "delete", runId, "--force"]);
      await until(async () => {
        const [run] = (await ask(world, "graph", "list")).runs;
        runId = run?.runId;
        return run?.status !== "running";
      });
      if (ended.exitCode !== 0) return false;
      const kept = await stampsShown(world, "graph", "diff", runId);
      assert.deepEqual(kept.map(unitOf).sort(), [...agents, ...commands].sort(), "Each node must leave one stamp");
      assert.deepEqual(kept.sort(), [...witness.finished].sort(), "Finished work is missing");
      return true;
    },
    discard: () => world.ok(["graph", "delete", runId, "--force"]),
  };
}

export const WORK = { prompt, batch, fleet, graph };
export type Kind = keyof typeof WORK;
