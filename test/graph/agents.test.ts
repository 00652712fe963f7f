import { afterAll, expect, test } from "bun:test";
import { REAL_AGENTS } from "../support/agents.ts";
import { BROKEN_PROJECT, FIX, installDependency } from "../support/project.ts";
import { USAGE_PER_ANSWER } from "../support/scripted-model.ts";
import { createWorld, until } from "../support/world.ts";
import { byNode, commands, graphFile, route, visit, visitIds } from "./support.ts";

const world = createWorld();
afterAll(() => world[Symbol.asyncDispose]());
const repo = await world.repo(BROKEN_PROJECT);
installDependency(world, repo);
const start = (...args: string[]) => world.start(["graph", "run", "--json", ...args], { cwd: repo });
const run = (...args: string[]) => start(...args).finished;
const PI = ["--seat", "pi/anthropic/claude-sonnet-4-6"];

test("haiku-review: a wrong answer is corrected, JSON is found in prose, and the writer remembers", async () => {
  world.model.setScript(
    byNode({
      writer: ({ userTexts }) => ({ say: { haiku: `draft ${userTexts.length}` } }),
      judge: ({ prompt, userTexts }) => {
        if (userTexts[0].includes("draft 2"))
          return { say: 'Fine.\n```json\n{"verdict":"accept","notes":"Good"}\n```' };
        return { say: prompt.includes("cannot be used") ? { verdict: "revise", notes: "Colder" } : { verdict: "meh" } };
      },
    }),
  );
  const { json } = await run("haiku-review", "--seat", "claude");
  expect(json).toMatchObject({ outcome: "winner", output: { judge: { verdict: "accept" } } });
  expect(visit(json, "judge#1").transcript.map(({ type }) => type)).toEqual(["prompt", "text", "prompt", "text"]);
  expect(json.usage.totalTokens).toBe(5 * USAGE_PER_ANSWER.totalTokens);
});

test("fix-until-green fixes a project", async () => {
  world.model.setScript(
    byNode({ fix: ({ prompt }) => ({ shell: prompt.includes("AssertionError") ? FIX : "true", say: "A sign." }) }),
  );
  const { json } = await run("fix-until-green", "--seat", "codex");
  expect(visitIds(json)).toEqual(["test#1", "fix#1", "test#2", "(check)#1"]);
  expect(json).toMatchObject({
    outcome: "winner",
    verification: { passed: true },
    changes: { files: [{ path: "sum.js" }] },
  });
});

test("implement-review waits for approval of a tested, reviewed change", async () => {
  world.model.setScript(
    byNode({
      implement: () => ({ shell: FIX, say: "Fixed." }),
      review: ({ toolResults }) => ({
        shell: 'git diff "$TANGLE_BASE_COMMIT"',
        say: { verdict: "accept", notes: toolResults.join() },
      }),
    }),
  );
  const parked = (
    await run("implement-review", "--param", "task=Fix sum", "--seat", "opencode/anthropic/claude-sonnet-4-6")
  ).json;
  expect(parked.waitingAt).toMatchObject([{ gate: "approval" }]);
  expect(visit(parked, "review#1").result.notes).toContain("a + b");
  expect((await run("--resume", parked.runId, "--param", "gate.approval=approve")).json.outcome).toBe("winner");
});

test("best-of-n keeps only the picked attempt's files", async () => {
  world.model.setScript(
    byNode({
      attempt: ({ prompt }) => ({ shell: prompt.includes('"index": 1') ? FIX : "touch wrong", say: "Tried." }),
      judge: ({ prompt }) => ({ say: { pick: prompt.match(/"id": "(\d)",\s+"diff": ".*a \+ b/)?.[1] } }),
    }),
  );
  const { json } = await run("best-of-n", "--param", "task=Fix sum", "--param", "n=2", ...PI);
  expect(json).toMatchObject({ outcome: "winner", changes: { files: [{ path: "sum.js" }] } });
});

test.each([...REAL_AGENTS])("a rewound run gives %s back its conversation, in a new sandbox", async (harness) => {
  world.model.setScript(
    byNode({
      talk: ({ userTexts }) => ({ say: `heard ${userTexts.filter((text) => text.includes('"talk"')).length}` }),
    }),
  );
  const graph = graphFile(world, {
    nodes: [{ id: "talk" }],
    entry: ["talk"],
    gates: [{ id: "more", question: "More?", choices: ["yes", "no"] }],
    edges: [
      route("talk", "more"),
      route("more", "talk", { when: { pointer: "/choice", equals: "yes" }, continuity: "resume", maxTraversals: 2 }),
      route("more", { finish: "done" }, { when: { pointer: "/choice", equals: "no" } }),
    ],
  });
  const model = /claude|codex/.test(harness) ? "" : "/anthropic/claude-sonnet-4-6";
  const { runId } = (await run(graph, "--seat", harness + model)).json;
  const { json } = await run("--resume", runId, "--rewind", "more", "--param", "gate.more=yes");
  expect(visit(json, "talk#2")).toMatchObject({ result: "heard 2" });
  expect(visit(json, "talk#1")).toMatchObject({ reused: true, usage: { totalTokens: 0 } });
});

test("an answer that never fits fails its node after two corrections", async () => {
  world.model.setScript(byNode({ a: () => ({ say: "No JSON here." }) }));
  const { json } = await run(
    graphFile(world, { nodes: [{ id: "a", output: { type: "object" } }], entry: ["a"] }),
    ...PI,
  );
  expect(json.error.code).toBe("OUTPUT_INVALID");
  expect(json.usage.totalTokens).toBe(3 * USAGE_PER_ANSWER.totalTokens);
});

test("a spent budget stops a run, which goes on with a higher cap", async () => {
  world.model.setScript(byNode({ a: () => ({ say: "A" }), b: () => ({ say: "B" }) }));
  const graph = {
    nodes: [{ id: "a" }, { id: "b" }],
    entry: ["a"],
    edges: [route("a", "b")],
    budget: { maxIterations: 1, maxTokens: 10 },
  };
  const starved = (await run(graphFile(world, graph), ...PI)).json;
  expect(starved).toMatchObject({ ending: { reason: "budget-exhausted" }, usage: { totalTokens: 0 } });
  const capped = (await run("--resume", starved.runId, "--max-tokens", "1000000")).json;
  expect(visitIds(capped)).toEqual(["a#1"]);
  expect((await world.ok([...capped.error.fix.command.split(" ").slice(1), "--json"])).json.output).toEqual({ b: "B" });
});

test("items wait for a share of the budget, and give back what they leave", async () => {
  world.model.setScript(byNode({ each: () => ({ say: "Done" }) }));
  const map = { pointer: "/stdout", to: "each", join: "sum", maxItems: 2, concurrency: 2, onItemFailure: "fail" };
  const graph = graphFile(world, {
    nodes: [...commands({ split: "echo [1,2]", sum: "true" }), { id: "each" }],
    entry: ["split"],
    edges: [{ kind: "maps", from: "split", ...map, itemBudget: { maxIterations: 1, maxTokens: 200_000 } }],
    budget: { maxIterations: 2, maxTokens: 300_000 },
  });
  const { json } = await run(graph, ...PI);
  expect(json).toMatchObject({ outcome: "winner", budget: { reserved: { tokens: 0 }, spent: { tokens: 2 * 133 } } });
});

test("a killed turn stays charged, and starts again from its checkpoint", async () => {
  let hangs = true;
  let waiting = false;
  world.model.setScript(({ toolResults }) => {
    if (toolResults.length === 0) return { shell: "echo once >> new.txt" };
    waiting = true;
    return hangs ? { hang: true } : { text: "Done" };
  });
  const running = start(graphFile(world, { nodes: [{ id: "a" }], entry: ["a"] }), ...PI);
  await until(() => waiting);
  running.child.kill("SIGKILL");
  const runId = (await running.finished).stderr.match(/run_\w+/)?.[0] as string;
  hangs = false;
  const { json } = await run("--resume", runId);
  expect(json).toMatchObject({ outcome: "winner", changes: { additions: 1 } });
  expect(visit(json, "a#1")).toMatchObject({ attempts: 2, usage: { totalTokens: 3 * USAGE_PER_ANSWER.totalTokens } });
});

test("a node gets a secret only if the user names it, and the journal never does", async () => {
  await world.ok(["secret", "create", "TOKEN"], { stdin: "s3cr3t-value" });
  world.model.setScript(byNode({ a: () => ({ say: "Done" }) }));
  const mcp = { probe: { command: "true", env: { TOKEN: { kind: "secret-ref", key: "TOKEN" } } } };
  const graph = graphFile(world, { nodes: [{ id: "a", profile: { mcp } }], entry: ["a"] });
  expect((await run(graph, "--seat", "claude")).json.error.code).toBe("SECRET_MISSING");
  expect((await run(graph, "--seat", "claude", "--secret", "TOKEN")).json.outcome).toBe("winner");
  expect(await world.sh("cat .tangle/state.db* | grep -c s3cr3t-value || true")).toBe("0\n");
});

test("work is not paid for again when only the correction of its answer was cut", async () => {
  let [works, corrections] = [0, 0];
  world.model.setScript(({ prompt, toolResults }) => {
    if (prompt.includes("cannot be used")) return ++corrections === 1 ? { hang: true } : { text: "{}" };
    return toolResults.length > 0 ? { text: "Prose" } : { shell: `echo ${++works} >> new.txt` };
  });
  const running = start(graphFile(world, { nodes: [{ id: "a", output: { type: "object" } }], entry: ["a"] }), ...PI);
  await until(() => corrections === 1);
  running.child.kill("SIGINT");
  const { json } = await run("--resume", (await running.finished).json.runId);
  expect([works, json.outcome, json.changes.additions]).toEqual([1, "winner", 1]);
  expect(json.usage.totalTokens).toBe(3 * USAGE_PER_ANSWER.totalTokens);
});
