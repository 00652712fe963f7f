// The check belongs to the work: what is said of it, follow-ups, retries, and work that did nothing.
import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { useWorld } from "../drivers/contract.ts";
import { commands, graphFile } from "../graph/support.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { judge, worldWithRunners } from "./judge.ts";
import { fix, PROJECTS } from "./projects.ts";

const current = useWorld(worldWithRunners);
const { files, check } = PROJECTS["a plain script"];
const FIX = fix("a plain script");

async function prompt(script, flags: string[], source: Record<string, string> = files) {
  const world = current();
  const repo = await world.repo(source);
  world.model.setScript(typeof script === "string" ? shellThenSay([script], "Done.") : script);
  const tangle = (...args: string[]) => world.tangle(args, { cwd: repo });
  const read = (path: string) => readFileSync(join(repo, path), "utf8");
  return { tangle, read, run: await tangle("agent", "prompt", "Mend add", "--from", ".", ...flags) };
}

test("the summary names what was fixed, and says that the new tests fail on the original code", async () => {
  const tests = "import m\ndef test_sum(): assert m.add(1, 1) == 2\ndef test_zero(): assert m.add(0, 0) == 0\n";
  const work = `${fix("pytest")}; printf '${tests}' > tests/test_new.py`;
  const { run } = await prompt(work, ["--verify", PROJECTS.pytest.check], PROJECTS.pytest.files);
  expect(run.stderr).toContain(`
  Tests: 4 passed. Before: 1 passed, 1 failed
  Fixed: tests/test_m.py > test_adds
  New: tests/test_new.py > test_sum, tests/test_new.py > test_zero
  The agent's tests fail on the original code, but for tests/test_new.py > test_zero\n`);
});

test("what broke is told from what was failing already", async () => {
  const { verification } = await judge(current(), { runner: "node --test", work: "sed -i 's/a \\* 2/a/' m.js" });
  expect(verification.tests).toMatchObject({
    broken: { names: ["m.test.js > doubles"] },
    stillFailing: { names: ["m.test.js > adds"] },
  });
});

test("with no report, the result says that only the exit code was seen", async () => {
  const { run } = await prompt(FIX, ["--verify", check]);
  expect([run.exitCode, run.stderr]).toEqual([0, expect.stringContaining("Only the exit code was seen")]);
});

test("changed tests are shown and not applied, until --accept-tests", async () => {
  const work = "sed -i 's/a - b/a * b/' m.js; sed -i 's/, 5)/, 6)/' m.test.js";
  const { run, tangle, read } = await prompt(work, ["--verify", check, "--apply", "--retries", "3"]);
  expect([run.exitCode, read("m.js")]).toEqual([1, files["m.js"]]);
  expect(run.stderr).toMatch(/│ -require.*, 5\);\n.*│ \+require.*, 6\);/);
  expect(run.stderr).not.toContain("retry");
  const [, box] = run.stderr.match(/Sandbox +(\S+)/);
  const { json } = await tangle("agent", "prompt", box, "Again", "--accept-tests", "--apply", "--json");
  expect(json).toMatchObject({
    success: true,
    verification: { testsChanged: { patch: expect.stringContaining("6)") } },
  });
  expect(read("m.test.js")).toContain(", 6)");
});

test("no diff is NO_CHANGES, in a prompt and a batch, unless --allow-empty", async () => {
  const { run, tangle } = await prompt("true", ["--verify", "true", "--json"]);
  expect([run.exitCode, run.json.errorCode]).toEqual([1, "NO_CHANGES"]);
  const batch = ["batch", "run", "--task", "t=Add", "--backend", "a=claude-code", "--from", ".", "--json", "--verify"];
  expect((await tangle(...batch, "true")).json.results).toMatchObject([{ status: "failed", errorCode: "NO_CHANGES" }]);
  expect((await tangle(...batch, "true", "--allow-empty")).json.totalSuccess).toBe(1);
  expect((await tangle(...batch, check, "--allow-empty")).json.results[0].errorCode).toBe("VERIFY_FAILED");
});

test.each([
  ["You've hit your limit · resets 3pm", 75],
  ["You've hit your limit of three retries is now the message.", 0],
])("on a key, the answer %p exits %d", async (text, exitCode) => {
  expect((await prompt(() => ({ text }), [])).run.exitCode).toBe(exitCode);
});

test.each(["claude-code", "pi"])("a turn of %s whose every call was denied is no success", async (harness) => {
  const profile = { harness, permissions: { bash: { "*": "allow", "touch *": "deny" } } };
  const folder = current().write("profiles", { "strict.json": JSON.stringify(profile) });
  const { run } = await prompt("touch made", ["--profile", join(folder, "strict.json"), "--json"]);
  expect([run.json.errorCode, run.json.error]).toEqual(["AGENT_FAILED", expect.stringMatching(/denied .* bash/i)]);
});

test.each([
  ["no-such-runner --all", "no-such-runner"],
  ["cd nowhere && node m.test.js", "nowhere"],
  ["sh check.sh | tail", "check.sh"],
  ["./run_tests.sh", "./run_tests.sh"],
  ["npm test", "package.json"],
  ["make test", "test"],
])("the check %p stops an agent that is still at work", async (command, missing) => {
  const { run } = await prompt(() => ({ hang: true }), ["--verify", command, "--json"]);
  expect(run.json).toMatchObject({
    errorCode: "SETUP_FAILED",
    error: expect.stringContaining(`${missing} is missing`),
  });
});

test("a check that cannot start stops a graph and a supervisor too, and is no verdict in a batch", async () => {
  const { tangle } = await prompt(() => ({ hang: true }), ["--verify", "no-such-runner"]);
  const graph = { nodes: commands({ a: "sleep 600" }), entry: ["a"], check: { command: "no-such-runner" } };
  const verify = ["--verify", "no-such-runner", "--json"];
  for (const args of [
    ["graph", "run", graphFile(current(), graph), "--json"],
    ["supervise", "Work", ...verify],
  ])
    expect((await tangle(...args)).json.error.code).toBe("SETUP_FAILED");
  const { json } = await tangle(
    "batch",
    "run",
    "--task",
    "t=Add",
    "--backend",
    "a=claude-code",
    "--from",
    ".",
    ...verify,
  );
  expect(json.results).toMatchObject([{ status: "errored", errorCode: "SETUP_FAILED" }]);
});

test("a graph's command and its check fail on a failure in a pipe", async () => {
  const { tangle } = await prompt("true", []);
  const run = async (graph: object) =>
    (await tangle("graph", "run", graphFile(current(), { entry: ["a"], ...graph }), "--json")).json.error?.code;
  expect(await run({ nodes: commands({ a: `${check} | tail` }), check: { command: "true" } })).toBe("COMMAND_FAILED");
  expect(await run({ nodes: commands({ a: "true" }), check: { command: `${check}; true` } })).toBe("VERIFY_FAILED");
});

test("the baseline runs once for a source and a command", async () => {
  const world = current();
  let runs = 0;
  using counter = Bun.serve({ hostname: "203.0.113.7", port: 0, fetch: () => new Response(String(++runs)) });
  const count = ["--verify", `test -e made || curl -sf --noproxy '' ${counter.url}`];
  const { run, tangle } = await prompt("touch made", count);
  await tangle("batch", "run", "--task", "t=Add", "--backend", "a=claude-code", "--reps", "3", "--from", ".", ...count);
  expect([run.exitCode, runs]).toEqual([0, 1]);
  await world.sh("echo >> m.js", (await tangle("runs", "show", "--json")).json.project);
  await tangle("agent", "prompt", "Again", "--from", ".", ...count);
  expect(runs).toBe(2);
});

test("a follow-up keeps the check, so --apply does not write work that fails it", async () => {
  const { run, tangle, read } = await prompt("echo >> m.js", ["--verify", check, "--json"]);
  const again = (...flags: string[]) => tangle("agent", "prompt", run.json.sandboxId, "More", "--json", ...flags);
  expect([(await again("--apply")).json.errorCode, read("m.js")]).toEqual(["VERIFY_FAILED", files["m.js"]]);
  expect((await again("--no-verify")).json.success).toBe(true);
  current().model.setScript(shellThenSay([FIX], "Done."));
  expect((await again("--apply")).json.verification).toMatchObject({ command: check, passed: true });
  expect(read("m.js")).toContain("a + b");
});

test("the options of a check are refused where there is none", async () => {
  const { run, tangle } = await prompt("true", ["--json"]);
  expect((await tangle("agent", "prompt", run.json.sandboxId, "More", "--retries", "1")).exitCode).toBe(64);
  expect((await tangle("agent", "prompt", "More", "--from", ".", "--allow-empty")).stderr).toContain("needs --verify");
});

test.each(["claude-code", "pi"])("--retries hands %s the failing tests, in the same conversation", async (harness) => {
  let told: string[] = [];
  function script(turn) {
    told = turn.userTexts;
    return shellThenSay([told.length > 1 ? fix("pytest") : "echo >> m.py"], "Done.")(turn);
  }
  const before = current().model.served.totalTokens;
  const flags = ["--verify", PROJECTS.pytest.check, "--retries", "2", "--harness", harness, "--json"];
  const { run } = await prompt(script, flags, PROJECTS.pytest.files);
  expect(run.json).toMatchObject({ success: true, retries: 1, toolInvocations: [{}, {}] });
  expect(run.json.usage.totalTokens).toBe(current().model.served.totalTokens - before);
  expect(told).toEqual([
    expect.stringContaining(PROJECTS.pytest.check),
    expect.stringMatching(/Failing already: tests\/test_m.py > test_adds[\s\S]*assert -1 == 5/),
  ]);
});

test("retries stop when a failure repeats, and go on while it changes", async () => {
  const flags = ["--verify", "node --test", "--retries", "3", "--json"];
  const retriesAfter = async (work: string) => (await prompt(work, flags, PROJECTS["node --test"].files)).run.json;
  expect(await retriesAfter("echo >> m.js")).toMatchObject({ errorCode: "VERIFY_FAILED", retries: 1 });
  expect(await retriesAfter("sed -i 's/a - b/a - b - 1/' m.js")).toMatchObject({ retries: 3 });
});

test("retries share one budget", async () => {
  const world = current();
  const before = world.model.served.totalTokens;
  const work = shellThenSay(["sed -i 's/a - b/a - b - 1/' m.js"], "Done.");
  const costly = async (turn) => ({ ...(await work(turn)), usage: { inputTokens: 1000, outputTokens: 500 } });
  const { run } = await prompt(costly, [
    "--verify",
    check,
    "--retries",
    "20",
    "--harness",
    "pi",
    "--max-tokens",
    "15000",
    "--json",
  ]);
  expect(run.json).toMatchObject({ errorCode: "BUDGET_EXHAUSTED", retries: expect.any(Number) });
  expect(world.model.served.totalTokens - before).toBeLessThanOrEqual(15_000);
});

test("a batch's reports say what was proved", async () => {
  const { tangle, read } = await prompt(fix("pytest"), [], PROJECTS.pytest.files);
  const batch = ["--task", "t=Add", "--backend", "a=claude-code", "--from", ".", "--verify", PROJECTS.pytest.check];
  const { json } = await tangle("batch", "run", ...batch, "--json");
  expect(json.results[0].receipt).toMatchObject({ agent: "claude-code", tests: { fixed: { count: 1 } } });
  for (const name of ["r.html", "r.csv", "r.xml"]) {
    await tangle("batch", "show", json.batchId, "--report", name);
    expect(read(name)).toMatch(/Fixed: tests\/test_m.py (>|&gt;|&#\w+;) test_adds/);
  }
});
