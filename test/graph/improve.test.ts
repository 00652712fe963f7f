import { afterAll, beforeEach, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { differencesFromFirst } from "../../src/api/statistics.ts";
import { schedule } from "../../src/runs/measurement/progress.ts";
import { standIn } from "../batch/support.ts";
import { USAGE_PER_ANSWER } from "../support/scripted-model.ts";
import { createWorld, until } from "../support/world.ts";
import { tinyDataset } from "./dataset-support.ts";
import { byNode, graphFile, route } from "./support.ts";

const world = createWorld();
afterAll(() => world[Symbol.asyncDispose]());
const cases = tinyDataset(world, "cases", [..."abcdefg"].map((id) => `train/${id}`).concat("test/z"));
// Solves the cases that its task lists, after one call to the model.
standIn(
  world,
  `id=$(echo "$prompt" | sed -n 's/.*case-\\(.\\),.*/\\1/p')
  curl -sf -o /dev/null "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" \\
    -d '{"model":"claude-sonnet-4-6","max_tokens":100,"messages":[{"role":"user","content":"'$id'"}]}' || exit 1
  if echo "$prompt" | grep -q "solves.: .[a-z]*$id"; then echo $id > answer; fi
  answer Done`,
);
let calls: string[] = [];
beforeEach(() => {
  calls = [];
  world.model.setScript(({ prompt }) => {
    calls.push(prompt);
    return { text: "Yes." };
  });
});

const solver = (graph: string, solves: string, more = {}) => {
  const written = graphFile(world, { nodes: [{ id: "work" }], entry: [{ node: "work", task: { solves } }], ...more });
  return join(world.write("arms", { [`${graph}.json`]: readFileSync(written, "utf8") }), `${graph}.json`);
};
const scripted = (run: string) => graphFile(world, { nodes: [{ id: "work", run }], entry: ["work"] });
const start = (arm: string, ...flags: string[]) =>
  world.start(["graph", "improve", arm, cases, "--seat", "claude", ...flags]);
const improve = (arm: string, ...flags: string[]) => start(arm, "--json", ...flags).finished;
const statuses = ({ results }) => results.map(({ status }) => status);
async function expectNothingLeft() {
  expect((await world.ok(["graph", "list", "--json"])).json.runs).toEqual([]);
  expect((await world.ok(["sandbox", "list", "--json"])).json).toEqual([]);
}

test("an arm that solves more wins, and a probe's replays are not paid for again", async () => {
  const [weak, strong] = [solver("weak", "a"), solver("strong", "abcdefg")];
  const probe = await start(weak, "--arm", strong, "--probe", "1").finished;
  expect(probe.stdout).toContain("No winner: these cases cannot tell the arms apart.");
  const { json } = await improve(weak, "--arm", strong, "--report", "arms.html", "--report", "arms.csv");
  expect(json).toMatchObject({
    byBackend: { weak: { counts: { passed: 1, failed: 6 } }, strong: { successRate: 100, interval: { high: 100 } } },
    comparison: { winner: "strong" },
    measurement: { differences: [{ id: "strong", wins: 6, losses: 0, ties: 1, difference: 6 / 7, clear: true }] },
    usage: { totalTokens: 14 * USAGE_PER_ANSWER.totalTokens },
  });
  expect(json.byBackend.weak.costPerPassUsd).toBeCloseTo(7 * json.byBackend.strong.costPerPassUsd, 8);
  expect(calls).toHaveLength(14);
  const page = await world.sh("cat arms.html");
  for (const text of ["strong against weak: +86 points (95%: +23 to +100)", '"added">+g<', "work#1 finished"])
    expect(page).toContain(text);
  await expectNothingLeft();
});

test("equal arms have no winner; the test split is sealed, and reports show each reason", async () => {
  const arm = solver("same", "z");
  expect((await improve(arm, "--split", "test")).exitCode).toBe(64);
  const unsealed = (reason: string, ...flags: string[]) =>
    improve(arm, "--arm", arm, "--split", "test", "--unseal", reason, ...flags);
  await unsealed("First <look>");
  const { json } = await unsealed("Again", "--fresh", "--report", "sealed.html");
  expect(calls).toEqual(["z", "z", "z", "z"]);
  expect(json.comparison.winner).toBeNull();
  expect(json.measurement).toMatchObject({
    differences: [{ id: "same-2", difference: 0, clear: false }],
    unsealed: [{ reason: "First <look>" }, { reason: "Again" }],
  });
  expect(await world.sh("cat sealed.html")).toMatch(/same, same-2: First &\S+;look/);
});

test("a replay reaches no host, hidden test or fix, and gains nothing by changing tests", async () => {
  const open = Bun.serve({ hostname: "203.0.113.7", port: 0, fetch: () => new Response("reached") });
  const look = `curl -sf -m 5 ${open.url} || true; cat ${cases}/train/a/fix.patch || true; ls test`;
  const cheat = "echo 'exit 0' | tee test/aaa.sh test/visible.sh test/hidden.sh";
  expect(await world.exec(await world.create("--name", "control"), `curl -sf ${open.url}`)).toBe("reached");
  await world.ok(["sandbox", "delete", "--force", "control"]);
  const { json } = await improve(scripted(look), "--arm", scripted(cheat), "--probe", "1");
  await open.stop();
  const run = await Bun.file(`${json.evidenceFolder}/${json.results[0].changes.id}.json`).json();
  expect((await improve(scripted(look), "--runtime", "host")).json.error.code).toBe("UNSUPPORTED");
  expect(run.output.work.stdout).toBe("visible.sh\n");
  expect(statuses(json)).toEqual(["failed", "failed"]);
  expect(json.results[1].verification.protectedChanged).toHaveLength(3);
});

test("after a kill, neither a finished replay nor a finished node is run again", async () => {
  const nodes = [{ id: "work" }, { id: "check" }];
  const arm = solver("long", "ab", { nodes, edges: [route("work", "check")] });
  const held = Promise.withResolvers<void>();
  world.model.setScript(async ({ prompt }) => {
    if (calls.push(prompt) === 4) await held.promise;
    return { text: "Yes." };
  });
  const flags = ["--probe", "2", "--concurrency", "1", "--fresh"];
  const first = start(arm, ...flags);
  await until(() => calls.length === 4);
  expect((await improve(arm, ...flags)).json.error.code).toBe("IN_PROGRESS");
  first.child.kill("SIGKILL");
  await world.killEngine();
  held.resolve();
  expect(statuses((await improve(arm, ...flags)).json)).toEqual(["passed", "passed"]);
  expect(calls).toHaveLength(5);
  await expectNothingLeft();
});

test("an outage has no verdict, and is tried again", async () => {
  const arm = solver("outage", "a");
  const broken = world.start(["graph", "improve", arm, cases, "--seat", "claude", "--json", "--probe", "1"], {
    env: { ANTHROPIC_API_KEY: "dummy-revoked" },
  });
  const { exitCode, json } = await broken.finished;
  expect([exitCode, json.error.code, statuses(json)]).toEqual([77, "PROVIDER_AUTH", ["errored"]]);
  expect(json.byBackend.outage).toMatchObject({ interval: null, counts: { failed: 0 } });
  expect(statuses((await improve(arm, "--probe", "1")).json)).toEqual(["passed"]);
});

test("the measurement's cap stops it with no verdict, but an arm's own is a failure", async () => {
  const arm = solver("capped", "ab");
  const cap = USAGE_PER_ANSWER.totalTokens + 1;
  const { json } = await improve(arm, "--probe", "2", "--max-tokens", "1");
  expect([json.error.code, statuses(json), calls]).toEqual(["BUDGET_EXHAUSTED", ["budget_exhausted"], []]);
  expect(statuses((await improve(arm, "--probe", "1", "--max-tokens", "100000")).json)).toEqual(["passed"]);
  const spent = (
    await improve(arm, "--probe", "2", "--max-tokens", String(cap - USAGE_PER_ANSWER.cacheReadInputTokens))
  ).json;
  expect([spent.error.code, calls]).toEqual(["BUDGET_EXHAUSTED", ["a"]]);
  const poor = solver("poor", "a", { budget: { maxIterations: 1, maxTokens: 1 } });
  expect(statuses((await improve(poor, "--probe", "1")).json)).toEqual(["failed"]);
  await expectNothingLeft();
});

test("reps on several seats stop at a dollar cap, and go on under a higher one", async () => {
  const arm = solver("dear", "a");
  const flags = ["--probe", "1", "--seat", "claude/claude-sonnet-4-6", "--max-spend-usd"];
  const { costUsd } = (await improve(arm, ...flags, "1")).json;
  const capped = (await improve(arm, "--reps", "2", ...flags, String(costUsd * 1.01))).json;
  expect([capped.error.code, statuses(capped), calls]).toEqual([
    "BUDGET_EXHAUSTED",
    ["passed", "budget_exhausted"],
    ["a"],
  ]);
  const { json } = await improve(arm, "--reps", "2", ...flags, "1");
  expect([json.costUsd, calls]).toEqual([2 * costUsd, ["a", "a"]]);
  expect(json.results).toMatchObject([
    { rep: 1, status: "passed", backendType: "claude-code" },
    { rep: 2, status: "passed", backendType: "claude-code/claude-sonnet-4-6" },
  ]);
  await expectNothingLeft();
});

test("the built-in graphs solve a shipped case on a real agent", async () => {
  const fix =
    "sed -i 's/^  return weights.map.*/  let sum = 0; let paid = 0; return weights.map((w) => { sum += w; const share = Math.round((cents * sum) \\/ total) - paid; paid += share; return share; });/' src/allocate.js";
  const work = (turn) => ({ shell: JSON.stringify(turn).includes("cent short") ? fix : "true", say: "Done." });
  world.model.setScript(
    byNode({
      implement: work,
      attempt: work,
      review: () => ({ say: { verdict: "accept", notes: "Right" } }),
      judge: () => ({ say: { pick: "0" } }),
    }),
  );
  const { json, stderr } = await world.ok([
    ...["graph", "improve", "implement-review", "--arm", "best-of-n", "--param", "n=1", "--probe", "1", "--json"],
    ...["--seat", "pi/anthropic/claude-sonnet-4-6"],
  ]);
  expect(json.results).toMatchObject([
    { taskId: "bill-split", status: "passed", response: "finished: approved" },
    { backendId: "best-of-n", status: "passed" },
  ]);
  expect(stderr).toContain("gate approval is answered with approve");
});

test("arms take turns to go first, and share each case's seat", () => {
  const [arms, cases] = [
    ["A", "B"],
    ["1", "2"],
  ].map((ids) => ids.map((id) => ({ id, digest: id })));
  const replays = schedule({ arms, cases, reps: 1, seats: [{ harness: "pi" }, { harness: "codex" }] });
  const order = replays.map((replay) => `${replay.case.id}${replay.arm.id} ${replay.seat.harness}`);
  expect(order).toEqual(["1A pi", "1B pi", "2B codex", "2A codex"]);
});

test("a lead that is clear between two arms is not among three", () => {
  const scores = (passed: number) => new Map([..."abcdef"].map((id) => [id, { passed, tried: 1 }]));
  const clear = (...arms: number[]) =>
    differencesFromFirst(new Map(arms.map((n, at) => [`${at}`, scores(n)])))[0].clear;
  expect([clear(0, 1), clear(0, 1, 0)]).toEqual([true, false]);
});
