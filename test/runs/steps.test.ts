// Every step of an agent is kept.
import { expect, test } from "bun:test";
import { useWorld } from "../drivers/contract.ts";
import { REAL_AGENTS } from "../support/agents.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld, until } from "../support/world.ts";

const current = useWorld(() => createWorld());
const PROJECT = { n: "0\n", ".gitignore": "*.log\n", "check.sh": "grep -qx 2 n" };
const CHECK = ["--verify", "sh check.sh"];

async function prompt(commands: string[], ...flags: string[]) {
  const world = current();
  const cwd = await world.repo(PROJECT);
  const script = shellThenSay(commands, "Done.");
  // opencode reports a tool during its next call, which only an instant answer can overtake.
  const delayMs = flags.includes("opencode") ? 500 : 0;
  world.model.setScript(async (turn) => ({ ...(await script(turn)), delayMs }));
  const tangle = (...args: string[]) => world.tangle(args, { cwd });
  const run = await tangle("agent", "prompt", "Count", "--from", ".", "--json", ...flags);
  return { cwd, tangle, json: run.json, read: () => world.sh("cat n; ls", cwd) };
}

test.each(REAL_AGENTS)("%s: each step has what it ran, changed and cost, and its files", async (harness) => {
  const commands = ["echo 1 > n; touch x.log", "cat n", "echo 2 > n; mkdir d; touch d/new", "rm -r d n"];
  const { tangle, json } = await prompt(
    commands,
    "--harness",
    harness,
    "--model",
    harness === "claude-code" ? "claude-sonnet-4-6" : "gpt-5.5",
  );
  const { steps, totalTokens, costUsd } = (await tangle("runs", "show", "--json")).json;
  expect(steps).toMatchObject([
    ...[["n"], [], ["d/new", "n"], ["d/new", "n"]].map((changed, at) => ({
      ...{ number: at + 1, changed, kept: true },
      ran: [{ input: expect.stringContaining(commands[at]) }],
    })),
    { number: 5, ran: [], changed: [] },
  ]);
  expect(steps.reduce((sum, step) => sum + step.totalTokens, 0)).toBe(totalTokens);
  expect(steps.reduce((sum, step) => sum + step.costUsd, 0)).toBeCloseTo(costUsd, 8);
  expect((await tangle("diff", json.runId, "--at", "2")).stdout).toEndWith("-0\n+1\n");
  expect((await tangle("diff", "--at", "3", "--json")).json.files).toMatchObject([{ path: "d/new" }, { path: "n" }]);
});

test("a failure offers bisect, which finds the last step that passed, and that step can be applied", async () => {
  const { tangle, json, read } = await prompt(
    ["echo 2 > n", "echo 3 > n", "echo 2 > n; touch b", "echo 4 > n"],
    ...CHECK,
  );
  expect(json).toMatchObject({
    errorCode: "VERIFY_FAILED",
    nextStep: expect.stringContaining(`tangle runs bisect ${json.runId}`),
  });
  expect((await tangle("runs", "bisect", "--json")).json).toMatchObject({ ok: true, step: 3, checked: [5, 3] });
  expect((await tangle("runs", "show")).stdout).toMatch(/STEP +RAN +CHANGED +TOKENS +COST\n1 +Bash echo 2 > n +n /);
  await tangle("apply", "--at", "3");
  expect(await read()).toBe("2\nb\ncheck.sh\nn\n");
  await tangle("apply", "--at", "2");
  expect(await read()).toBe("3\ncheck.sh\nn\n");
  expect((await tangle("runs", "show", "--json")).json.applied).toBe(false);
  expect((await tangle("diff", "--at", "9", "--json")).json.error).toMatchObject({
    code: "NOT_FOUND",
    cause: "it has 5 steps",
  });
});

test.each([
  ["times out", ["echo 2 > n", "echo 3 > n; sleep 60"], ["--timeout", "5s"], "TIMEOUT"],
  [
    "runs out of budget",
    ["echo 2 > n", ...Array(400).fill("echo 3 > n")],
    ["--max-tokens", "4000", "--harness", "pi"],
    "BUDGET_EXHAUSTED",
  ],
])("a turn that %s can be bisected", async (_, commands, flags, errorCode) => {
  const { tangle, json } = await prompt(commands, ...CHECK, ...flags);
  expect(json).toMatchObject({ errorCode, nextStep: expect.stringContaining("tangle runs bisect") });
  expect((await tangle("runs", "bisect", "--json")).json.step).toBe(1);
});

test("a graph is bisected with its own check", async () => {
  const world = current();
  const cwd = await world.repo(PROJECT);
  const graph = {
    nodes: [{ id: "one", profile: { harness: "pi" } }],
    entry: [{ node: "one", task: "Count" }],
    edges: [],
    budget: { maxIterations: 3, maxTokens: 500_000 },
    check: { command: { command: "sh check.sh" } },
  };
  world.write("graphs", { "count.json": JSON.stringify(graph) });
  world.model.setScript(shellThenSay(["echo 2 > n", "echo 3 > n"], "Done."));
  expect((await world.tangle(["graph", "run", "../graphs/count.json"], { cwd })).exitCode).toBe(1);
  expect((await world.tangle(["runs", "bisect", "--json"], { cwd })).json).toMatchObject({ step: 1 });
});

test("bisect says when no step passed, and when there is no check", async () => {
  const failed = await (await prompt(["echo 1 > n"], ...CHECK)).tangle("runs", "bisect", "--json");
  expect([failed.exitCode, failed.json.step, failed.json.errorCode]).toEqual([1, null, "VERIFY_FAILED"]);
  const unchecked = await (await prompt(["echo 1 > n"])).tangle("runs", "bisect", "--json");
  expect(unchecked.json.error.cause).toBe("no command checks its agents' turns");
});

test("each result of a batch has steps of its own, after its sandbox has gone", async () => {
  const world = current();
  const cwd = await world.repo(PROJECT);
  world.model.setScript((turn) =>
    shellThenSay(turn.prompt === "a" ? ["echo 2 > n", "echo 3 > n"] : ["echo 7 > n"], "Done.")(turn),
  );
  await world.tangle(["batch", "run", "--task", "a=a", "--task", "b=b", "--backend", "x=pi", "--from", ".", ...CHECK], {
    cwd,
  });
  const json = async (...args: string[]) => (await world.tangle([...args, "--json"], { cwd })).json;
  expect((await json("runs", "show", "--result", "b/x")).steps).toHaveLength(2);
  expect((await json("runs", "bisect", "--result", "a/x")).step).toBe(1);
  expect((await json("diff", "--at", "1")).error.code).toBe("USAGE");
});

test("a step can be read while its turn goes on, and after the engine was killed", async () => {
  const { tangle, json } = await prompt(["echo 1 > n", "echo 2 > n", "sleep 60"], "--detach");
  await until(async () => (await tangle("runs", "show", "--json")).json.steps.filter(({ kept }) => kept).length >= 2);
  expect((await tangle("diff", json.runId, "--at", "1")).stdout).toEndWith("+1\n");
  await current().killEngine();
  expect((await tangle("diff", json.runId, "--at", "2")).stdout).toEndWith("+2\n");
  await tangle("runs", "cancel");
});

test("apply refuses work that wipes the user's uncommitted changes", async () => {
  const world = current();
  const cwd = await world.repo(PROJECT);
  await world.sh("echo mine > n", cwd);
  world.model.setScript(shellThenSay(["git checkout .; touch new"], "Done."));
  const { json } = await world.tangle(["agent", "prompt", "Tidy", "--from", ".", "--apply", "--json"], { cwd });
  expect([json.errorCode ?? json.error.code, await world.sh("cat n", cwd)]).toEqual(["APPLY_REFUSED", "mine\n"]);
  await world.ok(["apply", "--force"], { cwd });
  expect(await world.sh("cat n", cwd)).toBe("0\n");
});
