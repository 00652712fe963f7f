import { expect, test } from "bun:test";
import type { Reply, Script, Turn } from "../support/scripted-model.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld, until, type World } from "../support/world.ts";
import { continuation } from "./support.ts";

const call = (tool: string, input: object = {}): Reply => ({ tool: `mcp__tangle__${tool}`, input });
const spawn = (role: string, task: string) => call("spawn_worker", { role, task });
const node = (id: string, more = {}) => ({
  id,
  seat: "claude/claude-sonnet-4-6",
  profile: { prompt: { appendSystemPrompt: `Your part is ${id}.` } },
  ...more,
});

function play(world: World, parts: Record<string, Script>) {
  world.model.setScript((turn) => {
    const part = /Your part is (\w+)/.exec(turn.system)?.[1];
    return part && turn.hasShell ? parts[part](turn) : { text: "A title" };
  });
}

/** Makes its opening moves, waits until nobody runs, then makes the closing one. */
const leads =
  (opening: Reply[], closing: (turn: Turn) => Reply): Script =>
  (turn) => {
    const { toolResults } = turn;
    if (toolResults.at(-1)?.includes('"submitted"')) return { text: "Delivered." };
    return (
      opening[toolResults.length] ??
      (toolResults.at(-1)?.includes('"running":[]') ? closing(turn) : call("await_event"))
    );
  };

const repoWith = (world: World, graph: object) =>
  world.repo({
    "team.json": JSON.stringify({
      describe: "Build it",
      budget: { maxIterations: 10, maxTokens: 500_000 },
      check: { pointer: "/lead/done", equals: true },
      ...graph,
    }),
  });

test("a root delegates within its edges, hears from an analyst, and is resumed after a kill", async () => {
  await using world = createWorld();
  const cwd = await repoWith(world, {
    nodes: [node("lead"), node("builder"), node("reviewer")],
    edges: [
      { kind: "delegates", from: "lead", to: "builder", maxTraversals: 1 },
      { kind: "analyzes", analyst: "reviewer", over: ["builder"], to: "lead" },
    ],
  });
  let builds = 0;
  let refusals: string[] = [];
  let reviewing = false;
  const builder = shellThenSay(["echo heron >> built.txt"], () => `Build ${++builds} is done`);
  play(world, {
    lead: leads([spawn("reviewer", "Skip ahead"), spawn("builder", "Build"), spawn("builder", "Again")], () => ({
      hang: true,
    })),
    builder,
    reviewer() {
      reviewing = true;
      return { hang: true };
    },
  });
  const first = world.start(["graph", "run", "team.json"], { cwd });
  await until(() => {
    refusals = world.model.requests.flatMap(
      ({ raw }) => raw.match(/role must be one of \w+|max-traversals: \w+/g) ?? [],
    );
    return reviewing && new Set(refusals).size === 2;
  });
  expect([...new Set(refusals)]).toEqual(["role must be one of builder", "max-traversals: builder"]);
  first.child.kill("SIGKILL");
  await first.finished;

  play(world, {
    lead: leads([], ({ prompt, toolResults }) => {
      const heard = /Saw \w+ after Build \d/.exec([prompt, ...toolResults].join())?.[0];
      return call("submit_result", { summary: JSON.stringify({ done: true, heard }) });
    }),
    builder,
    reviewer: shellThenSay(
      ["cat built.txt; touch scribble.txt"],
      ({ prompt, toolResults }) => `Saw ${toolResults[0].split("\n")[0]} after ${/Build \d/.exec(prompt)}`,
    ),
  });
  const [{ runId }] = (await world.ok(["graph", "list", "--json"])).json.runs;
  const { json } = await world.ok(["graph", "run", "team.json", "--resume", runId, "--json"], { cwd });
  expect([json.outcome, json.output, builds]).toEqual([
    "winner",
    { lead: { done: true, heard: "Saw heron after Build 1" } },
    1,
  ]);
  await world.ok(["graph", "apply", runId], { cwd });
  expect(await world.sh("cat built.txt; ls", cwd)).toBe("heron\nbuilt.txt\nteam.json\n");
});

test("a worker moves to its next seat and is held to its schema, and the root's last answer is its result", async () => {
  await using world = createWorld();
  const output = { type: "object", required: ["count"] };
  const cwd = await repoWith(world, {
    nodes: [node("lead"), node("counter", { output, seat: ["claude/claude-opus-4-6", "claude/claude-sonnet-4-6"] })],
    edges: [{ kind: "delegates", from: "lead", to: "counter", maxTraversals: 1 }],
  });
  play(world, {
    lead: leads([spawn("counter", "Count")], ({ toolResults }) => ({
      text: `Here: {"done": true, "count": ${/count\W+(\d+)/.exec(toolResults.at(-1) ?? "")?.[1]}}`,
    })),
    counter: ({ model, prompt }) => {
      if (model.includes("opus")) return { text: "You've hit your limit · resets in 3 hours" };
      return { text: prompt.includes("cannot be used") ? '{"count": 7}' : "Seven" };
    },
  });
  const { json } = await world.ok(["graph", "run", "team.json", "--json"], { cwd });
  expect([json.output, json.usage]).toEqual([{ lead: { done: true, count: 7 } }, world.model.served]);
});

test("findings reach a worker's next task, once a spent budget has been raised", async () => {
  await using world = createWorld();
  const cwd = await repoWith(world, {
    nodes: [node("lead"), node("finder"), node("critic"), node("fixer")],
    edges: [
      { kind: "delegates", from: "lead", to: "finder" },
      { kind: "delegates", from: "lead", to: "fixer" },
      { kind: "analyzes", analyst: "critic", over: ["finder"], to: "fixer" },
    ],
    budget: { maxIterations: 3, maxTokens: 500_000 },
  });
  const fixerWasTold: string[] = [];
  const team: Record<string, Script> = {
    finder: () => ({ text: "A leak" }),
    critic: () => ({ text: "It is in the pipe" }),
    fixer({ prompt }) {
      fixerWasTold.push(prompt);
      return { text: "Fixed" };
    },
  };
  const opening = leads([spawn("finder", "Find")], () => spawn("fixer", "Fix"));
  play(world, {
    ...team,
    lead(turn) {
      const last = turn.toolResults.at(-1) ?? "";
      if (last.includes('"stopped"')) return { text: "Stopped." };
      return last.includes("budget-exhausted") ? call("stop") : opening(turn);
    },
  });
  const short = await world.tangle(["graph", "run", "team.json", "--json"], { cwd });
  expect([short.exitCode, short.json.error.code, fixerWasTold]).toEqual([1, "BUDGET_EXHAUSTED", []]);

  play(world, { ...team, lead: leads([spawn("fixer", "Fix")], () => ({ text: '{"done": true}' })) });
  await world.ok(["graph", "run", "team.json", "--resume", short.json.runId, "--max-iterations", "4"], { cwd });
  expect(fixerWasTold).toEqual(["Fix\n\ncritic found: It is in the pipe"]);
  const sandboxes = (await world.ok(["sandbox", "list", "--json"])).stdout;
  expect(sandboxes).not.toContain("team_");
});

test("a worker's list is mapped without the root, and a killed engine repeats no finished item", async () => {
  await using world = createWorld();
  const map = (to: string, join: string, onItemFailure: string, more = {}) => ({
    ...{ kind: "maps", from: "lister", pointer: "/names", to, join, maxItems: 3, concurrency: 1, onItemFailure },
    ...more,
  });
  const quick = (id: string) => node(id, { seat: "pi/anthropic/claude-sonnet-4-6" });
  const cwd = await repoWith(world, {
    nodes: [node("lead"), ...["lister", "writer", "summer", "strict", "unused", "few", "never"].map(quick)],
    edges: [
      { kind: "delegates", from: "lead", to: "lister" },
      map("writer", "summer", "settled-subset", { itemBudget: { maxTokens: 200_000 } }),
      map("strict", "unused", "all-or-refuse"),
      map("few", "never", "all-or-refuse", { maxItems: 2 }),
    ],
    budget: { maxTokens: 900_000 },
  });
  const written: string[] = [];
  const strict = new Set<string>();
  let [hangs, isHanging, joined] = [true, false, ""];
  play(world, {
    lead(turn) {
      const opening = turn.prompt.includes("Workers so far") ? [] : [spawn("lister", "List")];
      return leads(opening, () => call("submit_result", { summary: '{"done": true}' }))(turn);
    },
    lister: () => ({ text: '{"names": ["ant", "bad", "cat"]}' }),
    writer({ prompt, toolResults }) {
      if (prompt === "bad") return { status: 400 };
      isHanging ||= prompt === "cat";
      if (isHanging && hangs) return { hang: true };
      if (toolResults.length === 0) return { shell: `touch ${prompt}.txt` };
      written.push(prompt);
      return { text: JSON.stringify({ wrote: prompt }) };
    },
    summer({ prompt }) {
      joined = prompt;
      return { text: "All summed" };
    },
    strict({ prompt }) {
      strict.add(prompt);
      return { status: 400 };
    },
  });
  const first = world.start(["graph", "run", "team.json"], { cwd });
  await until(() => isHanging);
  await world.killEngine();
  first.child.kill("SIGKILL");
  await first.finished;
  hangs = false;
  const [{ runId }] = (await world.ok(["graph", "list", "--json"])).json.runs;
  const { json } = await world.ok(["graph", "run", "--resume", runId, "--json"], { cwd });
  expect([written, [...strict], json.budget.reserved.tokens]).toEqual([["ant", "cat"], ["ant"], 0]);
  expect(json.changes.files.map(({ path }) => path)).toEqual(["ant.txt", "cat.txt"]);
  expect(JSON.parse(joined.slice(joined.indexOf("{")))).toMatchObject({
    items: 3,
    results: [
      { index: 0, item: "ant", result: { wrote: "ant" } },
      { index: 2, item: "cat", result: { wrote: "cat" } },
    ],
    failures: [{ index: 1, item: "bad", outcome: "failed" }],
  });
  const heard = world.model.requests
    .map(({ raw }) => raw)
    .filter((raw) => raw.includes("Your part is lead"))
    .join();
  for (const words of ["All summed", "unused did not run: item 0 failed", "maxItems is 2"])
    expect(heard).toContain(words);
});

test("a root is sent back while the check is unmet and it makes progress, and a worker resumes", async () => {
  await using world = createWorld();
  const cwd = await repoWith(world, {
    nodes: [node("lead"), node("builder", { seat: "pi/anthropic/claude-sonnet-4-6" })],
    edges: [{ kind: "delegates", from: "lead", to: "builder", continuity: "resume" }],
    continuation: continuation(),
    check: undefined,
    deliverable: { when: { pointer: "/lead/done", equals: true }, command: "test -f Two" },
  });
  const submit = (done: boolean) => call("submit_result", { summary: JSON.stringify({ done }) });
  const wait = call("await_event");
  const afresh = call("spawn_worker", { task: "Three", continuity: "fresh" });
  const moves = [
    spawn("builder", "One"),
    spawn("builder", "Early"),
    wait,
    submit(true),
    spawn("builder", "Two"),
    wait,
    submit(false),
    afresh,
    wait,
    submit(false),
    submit(false),
  ];
  const conversations = new Set<string>();
  let heard: string[] = [];
  play(world, {
    lead({ toolResults }) {
      heard = toolResults;
      return moves[toolResults.length] ?? { text: "Over." };
    },
    builder({ prompt, userTexts, toolResults }) {
      conversations.add(userTexts.join());
      return toolResults.length === 0 ? { shell: `touch ${prompt}` } : { text: "Built" };
    },
  });
  const { json } = await world.tangle(["graph", "run", "team.json", "--json"], { cwd });
  expect([...conversations]).toEqual(["One", "One,Two", "Three"]);
  expect(heard[1]).toContain("builder cannot resume while w1 runs");
  expect(heard[3]).toMatch(/Note 1: 1 of 2 failed.*## Failures.*FAIL test -f Two.*Be honest/);
  expect(heard[6]).toMatch(/Note 2.*found false.*Now passes: test -f Two/);
  expect(heard[9]).toContain("Note 3");
  expect([heard[10], json.ending.reason]).toEqual([expect.stringContaining('"submitted"'), "check-failed"]);
});
