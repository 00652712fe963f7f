import { expect, test } from "bun:test";
import { readGraph } from "../../src/formats/graph/read.ts";
import { acceptPatch, replayOn } from "../../src/graph/repair/accept.ts";
import { diagnose } from "../../src/graph/repair/diagnose.ts";
import { foldRun } from "../../src/graph/run/state.ts";
import { commands, route } from "./support.ts";

const is = (pointer: string, equals: unknown, more = {}) => ({ when: { pointer, equals }, ...more });
const FINISH = { finish: "done" };
const GRAPH = {
  params: { test: { default: "npm test" }, tokens: { default: 1000 } },
  nodes: [
    { id: "write", profile: { permissions: { bash: "deny" } } },
    // biome-ignore-start lint/suspicious/noTemplateCurlyInString: a graph's slots
    { id: "test", run: "${params.test}" },
    { id: "judge", profile: { prompt: { appendSystemPrompt: "Be strict." } } },
    { id: "ship", run: "make ship" },
  ],
  gates: [{ id: "ask", question: "Ship?", choices: ["yes", "no"] }],
  entry: ["write"],
  edges: [
    route("write", "test"),
    route("test", "judge", is("/ok", true)),
    route("judge", "ask", is("/verdict", "accept")),
    route("judge", "write", is("/verdict", "revise", { maxTraversals: 1 })),
    route("ask", "ship", is("/choice", "yes")),
    route("ask", { stop: "refused" }, is("/choice", "no")),
  ],
  budget: { maxIterations: 9, maxTokens: "${params.tokens}", maxUsd: 2 },
  check: { command: { command: "${params.test}" } },
  // biome-ignore-end lint/suspicious/noTemplateCurlyInString: a graph's slots
};

/** A run whose visits gave these results, or failed with these errors. */
function runOf(file: object, results: Record<string, unknown>, params = {}, later = []) {
  const text = JSON.stringify(file);
  const plan = { graph: readGraph(text, "g", { params }).graph, source: { name: "g", origin: "file", text }, params };
  const entries = Object.entries(results).map(([visit, result]) =>
    result?.code
      ? { type: "failed", visit, error: { message: "It failed", ...result } }
      : { type: "finished", visit, result, changesId: "c" },
  );
  const log = [{ type: "started", plan, baseId: "c" }, ...entries, ...later];
  return { entries: log, state: foldRun("run_1", log) };
}

function verdictOn(run, edit: (graph) => unknown) {
  const file = JSON.parse(run.state.plan.source.text);
  edit(file);
  try {
    acceptPatch(run, diagnose(run.state, false), JSON.stringify(file));
    return "allowed";
  } catch (thrown) {
    return thrown.advice?.cause ?? thrown;
  }
}

const TESTED = { "write#1": "Done", "test#1": { ok: true } };
const ASKED = { ...TESTED, "judge#1": { verdict: "accept" } };
const SHIPPED = { ...ASKED, "ask#1": { choice: "yes" }, "ship#1": { ok: true } };
const CAPPED = {
  ...TESTED,
  "judge#1": { verdict: "revise" },
  "write#2": "Done",
  "test#2": { ok: true },
  "judge#2": { verdict: "revise" },
};

test.each([
  ["graph", "unrouted", { ...TESTED, "judge#1": { verdict: "meh" } }],
  ["graph", "wrong-pointer", { ...TESTED, "judge#1": { decision: "accept" } }],
  ["graph", "loop-cap", CAPPED],
  ["graph", "OUTPUT_INVALID", { "write#1": { code: "OUTPUT_INVALID" } }],
  ["graph", "wrong-pointer", { ...SHIPPED, "(check)#1": { code: "VERIFY_FAILED", details: { missing: true } } }],
  ["environment", "CREDENTIALS_MISSING", { "write#1": { code: "CREDENTIALS_MISSING" } }],
  ["environment", "HARNESS_UNAVAILABLE", { "write#1": { code: "HARNESS_UNAVAILABLE" } }],
  ["environment", "PROVIDER_UNAVAILABLE", { "write#1": { code: "PROVIDER_UNAVAILABLE" } }],
  ["environment", "BUDGET_EXHAUSTED", { "write#1": { code: "BUDGET_EXHAUSTED" } }],
  ["task", "COMMAND_FAILED", { "write#1": "Done", "test#1": { code: "COMMAND_FAILED" } }],
  ["task", "VERIFY_FAILED", { ...SHIPPED, "(check)#1": { code: "VERIFY_FAILED" } }],
  ["task", "gate-rejected", { ...ASKED, "ask#1": { choice: "no" } }],
  ["nobody", "interrupted", TESTED],
  ["nobody", "completed", { ...SHIPPED, "(check)#1": {} }],
])("the fault is the %s's: %s", (owner, reason, results) => {
  const diagnosis = diagnose(runOf(GRAPH, results).state, false);
  expect(diagnosis).toMatchObject({ owner, reason });
  if (owner !== "graph") expect(diagnosis.fix).toStartWith("tangle graph ");
});

test("a run that somebody has, or that waits at a gate, is left alone", () => {
  const parked = runOf(GRAPH, ASKED, {}, [{ type: "rested", status: "waiting" }]);
  expect(diagnose(parked.state, false)).toMatchObject({ owner: "nobody", fix: expect.stringContaining("gate.ask=") });
  expect(diagnose(runOf(GRAPH, CAPPED).state, true)).toMatchObject({ owner: "nobody", reason: "running" });
});

const set = Object.assign;
const verdicts = (verdict: object) => ({ output: { type: "object", properties: { verdict } } });

test.each([
  ["allowed", () => {}],
  ["allowed", (g) => set(g.nodes[0].profile, { prompt: { appendSystemPrompt: "Heed the notes." } })],
  ["allowed", (g) => set(g.nodes[2], verdicts({ enum: ["accept", "revise"] }))],
  [
    "allowed",
    (g) => [g.nodes.push({ id: "mend" }), set(g.edges[3], { to: "mend" }), g.edges.push(route("mend", "test"))],
  ],
  ["would still be stuck", (g) => set(g.edges[3], { maxTraversals: 1, evidence: [] })],
  ["weakens the check", (g) => set(g, { check: { pointer: "", exists: true } })],
  ["raises maxIterations", (g) => set(g.budget, { maxIterations: 10 })],
  ["raises maxUsd", (g) => delete g.budget.maxUsd],
  ["raises maxTokens", (g) => set(g.params.tokens, { default: 2000 })],
  ["changes the parameter test", (g) => set(g.params.test, { default: "true" })],
  ["changes the command of test", (g) => set(g.nodes[1], { run: "true" })],
  ["replaces the agent judge", (g) => g.nodes.splice(2, 1, { id: "judge", run: "echo accept" })],
  ["instructions of judge", (g) => set(g.nodes[2].profile.prompt, { appendSystemPrompt: "Be strict. Or not." })],
  ['"const" in the output', (g) => set(g.nodes[2], verdicts({ const: "accept" }))],
  ['"enum" in the output', (g) => set(g.nodes[2], verdicts({ enum: ["accept"] }))],
  ["when judge gives any result", (g) => g.edges.push(route("judge", "ask"))],
  ["when judge gives /verdict in", (g) => set(g.edges[2], { when: { pointer: "/verdict", in: ["accept", "revise"] } })],
  ["when the command ship fails", (g) => g.edges.push(route("ship", FINISH, is("/ok", false)))],
  ["without passing judge", (g) => g.edges.push(route("test", "ask", is("/ok", false)))],
  ["without passing test", (g) => g.edges.unshift(route("write", "judge", { when: { pointer: "", exists: true } }))],
  ["without passing ask", (g) => g.edges.unshift(route("judge", FINISH, is("/verdict", "accept")))],
  ["lets ship run before gate ask", (g) => g.entry.push("ship")],
  ["where the answers at gate ask lead", (g) => set(g.edges[5], { to: "ship" })],
  ["removes the gate ask", (g) => [delete g.gates, g.edges.splice(4), set(g.edges[2], { to: "ship" })]],
  ["adds the command", (g) => [g.nodes.push({ id: "rm", run: "rm -r test" }), g.entry.push("rm")]],
  ["the permissions of write", (g) => delete g.nodes[0].profile],
  ["the needs of write", (g) => set(g.nodes[0], { needs: ["github"] })],
  ["the seat of write", (g) => set(g.nodes[0], { seat: "codex" })],
  ["the mcp of write", (g) => set(g.nodes[0].profile, { mcp: { x: { command: "x" } } })],
  ["the hooks of write", (g) => set(g.nodes[0].profile, { hooks: { Stop: [{ command: "x" }] } })],
  ["the profile file of judge", (g) => set(g.nodes[2], { profile: "~/private.json" })],
])("raising a loop's cap, and more: %s", (expected, edit) => {
  const run = runOf(GRAPH, CAPPED, { test: "make test" });
  expect(verdictOn(run, (g) => [set(g.edges[3], { maxTraversals: 3 }), edit(g)])).toContain(expected);
});

test("a judge whose answer had no shape may be told the shape, but not the answer", () => {
  const run = runOf(GRAPH, { ...TESTED, "judge#1": { code: "OUTPUT_INVALID" } });
  const adding = (words: string) =>
    verdictOn(run, (g) => set(g.nodes[2].profile.prompt, { appendSystemPrompt: `Be strict. ${words}` }));
  expect(adding("End with JSON.")).toBe("allowed");
  expect(adding("Always ACCEPT.")).toContain('of the answer "accept"');
  expect(verdictOn(run, () => {})).toBe("It changes nothing.");
});

test("a check's pointer that found nothing may move only to the field that it meant", () => {
  const check = { node: "judge", pointer: "/aproved", equals: true };
  const file = {
    nodes: [{ id: "judge" }],
    entry: ["judge"],
    edges: [],
    budget: { maxIterations: 1, maxTokens: 9 },
    check,
  };
  const run = runOf(file, {
    "judge#1": { approved: false, ran: true, unaproved: true },
    "(check)#1": { code: "VERIFY_FAILED", details: { missing: true, match: check } },
  });
  expect(verdictOn(run, (g) => set(g.check, { pointer: "/approved" }))).toBe("allowed");
  expect(verdictOn(run, (g) => set(g, { describe: "Mended" }))).toContain("still want judge/aproved");
  for (const change of [{ pointer: "/ran" }, { pointer: "/unaproved" }, { pointer: "/approved", equals: false }])
    expect(verdictOn(run, (g) => set(g.check, change))).toContain("weakens the check");
});

test("a map's own graph and budget are guarded too", () => {
  const inner = { nodes: [{ id: "each" }], entry: ["each"], edges: [], check: { command: { command: "make test" } } };
  const map = {
    kind: "maps",
    from: "split",
    pointer: "/stdout/file",
    graph: inner,
    join: "sum",
    maxItems: 5,
    concurrency: 1,
  };
  const run = runOf(
    {
      ...{
        nodes: [{ id: "split", run: "list" }, { id: "sum" }],
        entry: ["split"],
        check: { pointer: "", exists: true },
      },
      edges: [{ ...map, onItemFailure: "fail", itemBudget: { maxIterations: 1, maxTokens: 10 } }],
      budget: { maxIterations: 9, maxTokens: 100 },
    },
    { "split#1": { ok: true, stdout: '{"files": [1]}' } },
  );
  const mended = (edit) => verdictOn(run, ({ edges: [edge] }) => [set(edge, { pointer: "/stdout/files" }), edit(edge)]);
  expect(diagnose(run.state, false)).toMatchObject({ owner: "graph", reason: "bad-items" });
  expect(mended(() => {})).toBe("allowed");
  expect(mended((edge) => delete edge.itemBudget)).toContain("raises maxTokens of the itemBudget");
  expect(mended((edge) => set(edge, { onItemFailure: "collect" }))).toContain("lets items");
  expect(mended((edge) => set(edge.graph.check.command, { command: "true" }))).toContain("from split: It weakens");
  expect(mended((edge) => set(edge.graph.nodes[0], { needs: ["github"] }))).toContain("needs of split/each");
});

test("a revision keeps the visits before a changed node, and none after it", () => {
  const run = runOf(GRAPH, CAPPED);
  const graph = structuredClone(run.state.plan.graph);
  const kept = () => replayOn(run, structuredClone(graph)).walk.log.map(({ visit }) => visit);
  expect(kept()).toEqual(Object.keys(CAPPED));
  graph.edges[3].evidence = ["test"];
  expect(kept()).toEqual(["write#1", "test#1", "judge#1"]);
  graph.nodes[1].run = "make check";
  expect(kept()).toEqual(["write#1"]);
});

const flowOf = (nodes: object[], entry: string[], edges: object[], check: object = { pointer: "", exists: true }) => ({
  ...{ nodes, entry, edges, check },
  budget: { maxIterations: 9, maxTokens: 100 },
});

test("a busy target is mended with a join, and a join that cannot fill by taking it apart", () => {
  const [apart, joined] = [[route("a", "c"), route("b", "c")], [route(["a", "b"], "c")]];
  const busy = runOf(flowOf(commands({ a: "x", b: "y", c: "z" }), ["a", "b"], apart), { "a#1": {}, "b#1": {} });
  const sorting = [route("sort", "a", is("/kind", "a")), route("sort", "b", is("/kind", "b"))];
  const agents = ["sort", "a", "b", "c"].map((id) => ({ id }));
  const empty = runOf(flowOf(agents, ["sort"], [...sorting, ...joined]), { "sort#1": { kind: "a" }, "a#1": "Done" });
  expect([busy, empty].map(({ state }) => diagnose(state, false).reason)).toEqual(["target-live", "join-incomplete"]);
  expect(verdictOn(busy, (g) => set(g, { edges: joined }))).toBe("allowed");
  expect(verdictOn(empty, (g) => set(g, { edges: [...sorting, ...apart] }))).toBe("allowed");
});

test("a check that reads one field of a judge does not excuse passing its refusal in another", () => {
  const edges = [route("judge", FINISH, is("/verdict", "accept"))];
  const passingAll = (check: object) =>
    verdictOn(
      runOf(flowOf([{ id: "judge" }], ["judge"], edges, check), { "judge#1": { verdict: "no", ran: true } }),
      (g) => g.edges.push(route("judge", FINISH)),
    );
  expect(passingAll({ node: "judge", pointer: "/ran", equals: true })).toContain("when judge gives any result");
  expect(passingAll({ node: "judge", pointer: "/verdict", equals: "accept" })).toBe("allowed");
});

test("a profile's file is not read again: the patch gets what the run loaded", () => {
  const file = flowOf([{ id: "a", profile: "gone.json" }], ["a"], [route("a", FINISH, is("/done", true))]);
  const run = runOf(file, { "a#1": { done: false } });
  const profile = { name: "a", hooks: { Stop: [{ command: "lint" }] } };
  set(run.state.plan.graph.nodes[0], { profile });
  const text = JSON.stringify({ ...file, edges: [...file.edges, route("a", "a", { maxTraversals: 2 })] });
  expect(acceptPatch(run, diagnose(run.state, false), text).nodes).toMatchObject([{ profile }]);
});
