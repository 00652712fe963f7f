import { afterAll, expect, test } from "bun:test";
import { createWorld, until } from "../support/world.ts";
import { openWindow } from "../terminal/tmux.ts";
import { commands, graphFile, route, startWitness, visit, visitIds } from "./support.ts";

const world = createWorld();
afterAll(() => world[Symbol.asyncDispose]());
const repo = await world.repo({ "log.txt": "" });
const start = (graph: object, ...flags: string[]) =>
  world.start(["graph", "run", graphFile(world, graph), "--json", ...flags], { cwd: repo });
const resume = (runId: string, ...flags: string[]) =>
  world.tangle(["graph", "run", "--resume", runId, "--json", ...flags]);
const added = async (runId: string) => (await world.ok(["graph", "diff", runId])).stdout.match(/^\+\w.*/gm);
const chain = (runs: Record<string, string>) => {
  const ids = Object.keys(runs);
  return { nodes: commands(runs), entry: [ids[0]], edges: ids.slice(1).map((id, index) => route(ids[index], id)) };
};

test("resuming after a failure repeats only what failed (hazard 14)", async () => {
  using witness = startWitness();
  witness.answer("c#1", "3");
  const graph = chain({
    a: "echo a >> log.txt",
    b: "echo b >> log.txt",
    c: `echo c >> log.txt; exit $(${witness.call})`,
  });
  const first = await start(graph, ...witness.flags).finished;
  const { runId } = first.json;
  expect(first.json.error).toMatchObject({
    code: "COMMAND_FAILED",
    fix: { command: `tangle graph run --resume ${runId}` },
  });
  expect([first.exitCode, (await resume(runId)).exitCode]).toEqual([1, 1]);
  witness.answer("c#1", "0");
  const last = await resume(runId);
  expect(last.json.visits.map(({ attempts }) => attempts)).toEqual([1, 1, 3, 1]);
  expect(await added(runId)).toEqual(["+a", "+b", "+c"]);
  expect([last.exitCode, (await resume(runId)).exitCode, witness.calls.length]).toEqual([0, 0, 3]);
});

test("Ctrl-C stops a run, which restarts the cut step from its checkpoint, in one process at a time", async () => {
  using witness = startWitness();
  witness.hold("b#1");
  const b = `git status --short; echo b >> log.txt; touch new; ${witness.call}`;
  const first = start(chain({ a: "echo a >> log.txt", b }), ...witness.flags);
  await until(() => witness.calls.length === 1);
  first.child.kill("SIGINT");
  const { json, exitCode } = await first.finished;
  expect([exitCode, json.status, json.error.code]).toEqual([130, "interrupted", "RUN_STOPPED"]);

  const second = resume(json.runId);
  await until(() => witness.calls.length === 2);
  const rival = await resume(json.runId);
  expect(rival.json).toMatchObject({ runId: json.runId, error: { code: "IN_PROGRESS" } });
  expect((await world.tangle(["graph", "delete", json.runId, "-f", "--json"])).json.error.code).toBe("IN_PROGRESS");
  witness.release("b#1");
  expect((await second).json.output.b.stdout).toBe(" M log.txt\n0");
  expect(await added(json.runId)).toEqual(["+a", "+b"]);
});

const release = (publish: string) => ({
  nodes: commands({ implement: "echo work >> log.txt; cat", test: "true", publish }),
  gates: [{ id: "ship", question: "Ship it?", choices: ["approve", "reject"], explain: ["reject"] }],
  entry: ["implement"],
  edges: [
    route("implement", "test"),
    route("test", "ship"),
    route("ship", "publish", { when: { pointer: "/choice", equals: "approve" } }),
    route("ship", "implement", { when: { pointer: "/choice", equals: "reject" }, maxTraversals: 3 }),
  ],
});

test("an answer opens a gate once (hazard 15), and a rewind asks again", async () => {
  using witness = startWitness();
  const parked = await start(release(witness.call), ...witness.flags).finished;
  const { runId } = parked.json;
  expect([parked.exitCode, parked.json.status]).toEqual([1, "waiting"]);
  expect(parked.json.error.fix.command).toBe(`tangle graph run --resume ${runId} --param gate.ship=approve`);

  const { json } = await resume(runId, "--param", "gate.ship=reject", "--note", "Too long");
  expect(visitIds(json)).toEqual(["implement#1", "test#1", "ship#1", "implement#2", "test#2"]);
  expect(visit(json, "implement#2").task.from.result).toEqual({ choice: "reject", note: "Too long" });
  expect((await resume(runId)).json.error.code).toBe("GATE_ANSWER_REQUIRED");
  expect(witness.calls).toEqual([]);
  expect((await resume(runId, "--param", "gate.ship=approve")).exitCode).toBe(0);
  expect(witness.calls).toEqual(["publish#1"]);

  const rewound = (await resume(runId, "--rewind", "test#1")).json;
  expect(rewound).toMatchObject({ rewoundFrom: runId, status: "waiting" });
  expect(rewound.visits.map(({ id, reused }) => [id, reused])).toEqual([
    ["implement#1", true],
    ["test#1", undefined],
    ["ship#1", undefined],
  ]);
  expect([await added(rewound.runId), await added(runId)]).toEqual([["+work"], ["+work", "+work"]]);

  await world.ok(["graph", "delete", runId, "--force"]);
  expect((await resume(rewound.runId, "--param", "gate.ship=approve")).json.changes.additions).toBe(1);
  expect((await resume(rewound.runId, "--rewind", "nowhere")).exitCode).toBe(64);
});

test("a gate asks on a terminal, with the evidence and the diff", async () => {
  await using window = await openWindow(world, { cols: 80, rows: 60 });
  const ended = await window.tangle("graph", "run", graphFile(world, release("true")), "--from", repo);
  const asked = await window.sees("approve");
  for (const part of ["Ship it?", "exitCode: 0", "+work"]) expect(asked).toContain(part);
  await window.press("Down", "Enter");
  await window.sees("What should the next step know?");
  await window.enter("More");
  await window.sees(/test#2.*● approve/s);
  await window.press("Enter");
  const { text, exitCode } = await ended();
  expect([exitCode, text]).toEqual([0, expect.stringContaining("tangle graph apply")]);
});

test("a rewind keeps the caps, and the branches that do not depend on it", async () => {
  const graph = { nodes: commands({ quick: "true", slow: "sleep 0.3" }), entry: ["quick", "slow"] };
  const { runId } = (await start(graph, "--max-spend-usd", "0.5").finished).json;
  const { json } = await resume(runId, "--rewind", "quick");
  expect(json.visits.filter(({ reused }) => reused).map(({ id }) => id)).toEqual(["slow#1"]);
  expect(json).toMatchObject({ outcome: "winner", budget: { total: { usd: 0.5 } } });
});

test("items that wait at one gate are answered by name", async () => {
  const chose = (choice: string) => ({ when: { pointer: "/choice", equals: choice } });
  const item = {
    nodes: commands({ work: "cat > seen.json" }),
    gates: [{ id: "ok", question: "Fine?", choices: ["yes", "no"] }],
    entry: ["work"],
    edges: [
      route("work", "ok"),
      route("ok", { finish: "fine" }, chose("yes")),
      route("ok", { stop: "no" }, chose("no")),
    ],
    check: { pointer: "", exists: true },
  };
  const map = { pointer: "/stdout", graph: item, join: "sum", maxItems: 2, concurrency: 2, onItemFailure: "collect" };
  const graph = {
    nodes: commands({ split: "echo [7,8]", sum: "true" }),
    entry: ["split"],
    edges: [{ kind: "maps", from: "split", ...map }],
  };
  const { runId, changes } = (await start(graph).finished).json;
  expect(changes.files).toMatchObject([{ path: "seen.json" }]);
  expect((await resume(runId, "--param", "gate.ok=yes")).exitCode).toBe(64);
  const { json } = await resume(runId, "--param", "gate.split#1[1]/ok#1=yes", "--param", "gate.split#1[0]/ok#1=no");
  expect(visit(json, "sum#1").task).toMatchObject({ results: [{ item: 8 }], failures: [{ item: 7 }] });
});
