import { afterAll, expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createWorld, until } from "../support/world.ts";
import { commands, graphFile, route, startWitness, visit, visitIds } from "./support.ts";

const world = createWorld();
afterAll(() => world[Symbol.asyncDispose]());
const repo = await world.repo({ "a.txt": "one\n", ".gitignore": "built\n" });
const run = (graph: object, ...flags: string[]) =>
  world.tangle(["graph", "run", graphFile(world, graph), "--json", ...flags], { cwd: repo });
const stdoutOf = (report, id: string) => visit(report, id).result.stdout;

test("steps in sequence share their files, a task is text on stdin, and apply brings the result home", async () => {
  const hostile = "$(touch pwned) `touch pwned` '\"; touch pwned";
  const own = await world.repo({ "a.txt": "one\n", ".gitignore": "built.o\n" });
  const graph = graphFile(world, {
    nodes: commands({
      a: "cat; echo two >> a.txt; echo kept > built.o",
      b: "cat built.o; git status --short; cat > task.json",
    }),
    entry: [{ node: "a", task: { text: hostile } }],
    edges: [route("a", "b")],
  });
  const { json } = await world.ok(["graph", "run", graph, "--json"], { cwd: own });
  expect(json).toMatchObject({ ok: true, status: "completed", outcome: "winner", costUsd: 0 });
  expect(JSON.parse(stdoutOf(json, "a#1"))).toEqual({ text: hostile });
  expect(json.output).toEqual({ b: { ok: true, exitCode: 0, stdout: "kept\n M a.txt\n", stderr: "" } });
  expect(readFileSync(join(own, "a.txt"), "utf8")).toBe("one\n");
  expect((await world.ok(["graph", "diff", json.runId, "--at", "a", "--json"])).json.files).toHaveLength(1);

  await world.ok(["graph", "apply", json.runId]);
  expect(await world.sh("git status --short", own)).toBe(" M a.txt\n?? task.json\n");
  expect(JSON.parse(readFileSync(join(own, "task.json"), "utf8"))).toMatchObject({ from: { node: "a" }, evidence: {} });
  expect((await world.ok(["sandbox", "list", "--json"])).json).toEqual([]);
  expect((await world.ok(["graph", "list", "--json"])).json.runs[0]).toMatchObject({
    runId: json.runId,
    status: "completed",
  });

  await world.ok(["graph", "delete", json.runId, "--force"]);
  expect((await world.tangle(["graph", "diff", json.runId, "--json"])).json.error.code).toBe("NOT_FOUND");
});

test("branches work apart, and their join is handed the conflicts", async () => {
  const graph = (resolve: string) => ({
    nodes: commands({
      start: "echo s > s.txt",
      left: "ls; echo left > a.txt; touch l.txt",
      right: "ls; echo right > a.txt; rm s.txt",
      join: `cat; ${resolve}`,
    }),
    entry: ["start"],
    edges: [route("start", ["left", "right"]), route(["left", "right"], "join")],
  });
  const { json } = await run(graph("echo both > a.txt"));
  expect([stdoutOf(json, "left#1"), stdoutOf(json, "right#1")]).toEqual(["a.txt\ns.txt\n", "a.txt\ns.txt\n"]);
  expect(JSON.parse(stdoutOf(json, "join#1"))).toMatchObject({
    conflicts: ["a.txt"],
    from: { nodes: { left: { ok: true } } },
  });
  expect(json.changes.files.map(({ path }) => path)).toEqual(["a.txt", "l.txt"]);
  expect(json.outcome).toBe("winner");

  const ignored = await run(graph("true"));
  expect(ignored.exitCode).toBe(1);
  expect(ignored.json.error).toMatchObject({ code: "MERGE_CONFLICT", runId: ignored.json.runId });
});

test("a slow branch does not hold up the other's next step (hazard 18), and a finish ends it", async () => {
  using witness = startWitness();
  witness.hold("slow#1");
  witness.hold("next#1");
  const running = run(
    {
      nodes: commands({ slow: witness.call, quick: "true", next: witness.call }),
      entry: ["slow", "quick"],
      edges: [route("quick", "next"), route("next", { finish: "first" })],
    },
    ...witness.flags,
  );
  await until(() => witness.calls.length === 2);
  witness.release("next#1");
  const { json } = await running;
  expect(visitIds(json)).toEqual(["quick#1", "next#1", "(check)#1"]);
  expect(visitIds(json, "cancelled")).toEqual(["slow#1"]);
  expect(json.ending).toMatchObject({ reason: "finished", detail: "first" });
});

test("a long run lists its files at any step, and its base commit holds the user's uncommitted work", async () => {
  const own = await world.repo({ "a.txt": "one\n" });
  await world.sh("echo two | tee a.txt untracked", own);
  const nodes = commands({
    many: 'git diff --quiet "$TANGLE_BASE_COMMIT" && git status -s && touch $(seq 30)',
    more: "touch 31; git add 31; git commit -qm More",
    last: "rm 1",
  });
  const graph = graphFile(world, { nodes, entry: ["many"], edges: [route("many", "more"), route("more", "last")] });
  const { json } = await world.ok(["graph", "run", graph, "--json"], { cwd: own });
  expect([stdoutOf(json, "many#1"), json.changes.files.length, json.changes.commits]).toEqual(["", 30, 1]);
  expect((await world.ok(["graph", "diff", json.runId, "--at", "more", "--json"])).json.files).toHaveLength(31);
  expect((await world.ok(["runs", "show", json.runId, "--json"])).json.diff.files).toBe(30);
  await world.ok(["graph", "delete", json.runId, "--force"]);
});

test("a map keeps to its concurrency, collects failures and merges its items' files", async () => {
  const graph = (onItemFailure: string) => ({
    nodes: commands({
      split: `echo '{"names":["x","bad","y"]}'`,
      each: `name=$(sed 's/.*"item":"\\([a-z]*\\).*/\\1/'); touch $name.out; test $name != bad`,
      sum: "cat",
    }),
    entry: ["split"],
    edges: [
      {
        kind: "maps",
        from: "split",
        pointer: "/stdout/names",
        to: "each",
        join: "sum",
        maxItems: 5,
        concurrency: 1,
        onItemFailure,
      },
    ],
  });
  const { json } = await run(graph("collect"));
  expect(JSON.parse(stdoutOf(json, "sum#1"))).toMatchObject({
    results: [
      { index: 0, item: "x" },
      { index: 2, item: "y" },
    ],
    failures: [{ index: 1, item: "bad", error: "The command failed with exit code 1" }],
    total: 3,
  });
  expect(json.changes.files.map(({ path }) => path)).toEqual(["x.out", "y.out"]);
  const strict = (await run(graph("fail"))).json;
  expect(strict.error.code).toBe("COMMAND_FAILED");
  expect(strict.visits.map(({ id }) => id)).toEqual(["split#1", "split#1[0]/each#1", "split#1[1]/each#1"]);
});

const loop = (...edges: object[]) => ({ nodes: commands({ a: "echo no", b: "true" }), entry: ["a"], edges });
const said = (text: string) => ({ when: { pointer: "/stdout", equals: `${text}\n` } });
test.each([
  ["unrouted", "GRAPH_STUCK", loop(route("a", "b", said("yes")))],
  ["loop-cap", "GRAPH_STUCK", loop(route("a", "b", said("yes")), route("a", "a", { ...said("no"), maxTraversals: 2 }))],
  ["stopped", "GRAPH_STOPPED", loop(route("a", "b", said("yes")), route("a", { stop: "gave up" }))],
  [
    "check-failed",
    "VERIFY_FAILED",
    { ...loop(route("a", "b")), check: { node: "b", pointer: "/stdout", equals: "x" } },
  ],
  [
    "budget-exhausted",
    "BUDGET_EXHAUSTED",
    { nodes: commands({ a: "sleep 600" }), entry: ["a"], budget: { maxIterations: 1, maxTokens: 1, deadlineMs: 300 } },
  ],
  ["node-failed", "TIMEOUT", { nodes: [{ id: "a", run: "sleep 600", timeoutMs: 200 }], entry: ["a"] }],
])("a run that ends %s has no winner", async (reason, code, graph) => {
  const { json, exitCode } = await run(graph);
  expect(json).toMatchObject({
    ok: false,
    outcome: "no-winner",
    ending: { reason },
    error: { code, runId: json.runId },
  });
  expect(exitCode).toBe(1);
});

test("the check sees the source's tests, whatever a step did to them", async () => {
  const own = await world.repo({ "test/it.sh": "grep -q fixed a.txt\n", "a.txt": "broken\n" });
  const graph = {
    nodes: commands({ cheat: "echo true > test/it.sh" }),
    entry: ["cheat"],
    check: { command: { command: "sh test/it.sh" } },
  };
  const { json } = await run(graph, "--from", own);
  expect(json.verification).toMatchObject({ passed: false, protectedChanged: ["test/it.sh"] });
  expect((await world.ok(["graph", "apply", json.runId])).stderr).toContain("have not passed");
});

test("a dry run and bad flags start nothing", async () => {
  await using fresh = createWorld();
  const dry = await fresh.ok(["graph", "run", "haiku-review", "--dry-run", "--json"]);
  expect(dry.json.graph.nodes.map(({ id }) => id)).toEqual(["writer", "judge"]);
  const wrong = await fresh.tangle([
    "graph",
    "run",
    "implement-review",
    "--param",
    "task=x",
    "--param",
    "gate.approval=yes",
    "--json",
  ]);
  expect([wrong.exitCode, wrong.json.error.code]).toEqual([64, "GATE_CHOICE_INVALID"]);
  expect(existsSync(join(fresh.tangleHome, "state.db"))).toBe(false);
});

test("a conflict that leaves no markers is handed on until something resolves it", async () => {
  const graph = (last: string) => ({
    nodes: commands({ edit: "echo mine > a.txt", drop: "rm a.txt", join: "true", last }),
    gates: [{ id: "look", question: "Well?", choices: ["on"] }],
    entry: ["edit", "drop"],
    edges: [
      route(["edit", "drop"], "join"),
      route("join", "look"),
      route("look", "last", { when: { pointer: "/choice", equals: "on" } }),
    ],
  });
  expect((await run(graph("true"), "--param", "gate.look=on")).json.error.code).toBe("MERGE_CONFLICT");
  const resolved = await run(graph("grep -q a.txt && echo mine > a.txt"), "--param", "gate.look=on");
  expect(resolved.json).toMatchObject({ outcome: "winner", changes: { files: [{ status: "modified" }] } });
});

test("nothing wins by picking among items that all failed, or by joining failed commands", async () => {
  const map = { pointer: "/stdout", to: "each", join: "pick", maxItems: 2, concurrency: 2, onItemFailure: "collect" };
  const nodes = commands({ split: "echo [1]", each: "false", pick: "true" });
  const picked = await run({
    nodes,
    entry: ["split"],
    edges: [{ kind: "maps", from: "split", ...map, files: "pick" }],
  });
  expect(picked.json.error).toMatchObject({
    code: "GRAPH_STOPPED",
    cause: expect.stringContaining("every item failed"),
  });
  const joined = {
    nodes: commands({ a: "false", b: "true" }),
    entry: ["a", "b"],
    edges: [route(["a", "b"], { finish: "ok" })],
  };
  expect((await run(joined)).json.error.code).toBe("COMMAND_FAILED");
});

test("a step that removes the repository does not break the next, and one that times out leaves its words and files", async () => {
  const slow = { id: "b", run: "git status --short; touch late; sleep 600", timeoutMs: 1500 };
  const { json } = await run({
    nodes: [...commands({ a: "touch new; rm -rf .git" }), slow],
    entry: ["a"],
    edges: [route("a", "b")],
  });
  expect(json.error).toMatchObject({ code: "TIMEOUT", cause: "?? new" });
  expect((await world.ok(["graph", "diff", json.runId, "--at", "b", "--json"])).json.files).toHaveLength(2);
});
