// What every run shares, tried on prompts.
import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { standIn } from "../batch/support.ts";
import { createWorld, until } from "../support/world.ts";

/** The agent writes its prompt's first word to a file, and with `hold` waits until there is a file `go`. */
async function setUp() {
  const world = createWorld();
  standIn(
    world,
    `echo "\${prompt%% *}" >> work.txt
     case "$prompt" in *hold*) while [ ! -e go ]; do sleep 0.05; done; rm go;; esac
     answer "Wrote it."`,
  );
  const cwd = await world.repo();
  const tangle = (...args: string[]) => world.tangle([...args, "--json"], { cwd });
  const json = async (...args: string[]) => (await world.ok([...args, "--json"], { cwd })).json;
  const promptArgs = (text: string) => ["agent", "prompt", text, "--from", ".", "--harness", "claude-code"];
  const prompt = (text: string, ...flags: string[]) => json(...promptArgs(text), ...flags);
  async function holding(run?: string) {
    const show = async () => (await tangle("runs", "show", ...(run ? [run] : []))).json;
    const { sandboxId } = await until(async () => (await show()).results?.[0]);
    await until(async () => (await world.exec(sandboxId, "ls")).includes("work.txt"));
    return () => world.exec(sandboxId, "touch go");
  }
  return { ...world, cwd, tangle, json, promptArgs, prompt, holding };
}

test("a detached prompt is listed, followed, waited for and applied with no id", async () => {
  await using user = await setUp();
  const { json, tangle, cwd } = user;
  const { runId } = await user.prompt("first hold", "--detach", "--name", "mine", "--verify", "test -f work.txt");
  const release = await user.holding();
  expect((await json("runs", "list")).runs).toMatchObject([{ id: runId, kind: "prompt", status: "running" }]);
  expect((await tangle("apply")).json).toMatchObject({ runId, error: { code: "APPLY_REFUSED" } });
  expect((await user.ok(["diff"], { cwd })).stderr).toContain("still going on");
  const [logs, wait] = [user.start(["runs", "logs", "mine", "--follow"]), tangle("runs", "wait")];
  await release();

  expect(await wait).toMatchObject({
    exitCode: 0,
    json: { runId, verdict: "passed", report: { response: "Wrote it." } },
  });
  expect((await logs.finished).stdout).toMatch(/Wrote it\.\n.*Check passed/s);
  expect((await user.ok(["diff", runId.slice(4, 10)])).stdout).toContain("+first");
  expect((await json("apply")).files).toEqual(["work.txt"]);
  expect(readFileSync(join(cwd, "work.txt"), "utf8")).toBe("first\n");
  expect((await json("runs", "list")).runs).toMatchObject([{ applied: true, diff: { files: 1 }, task: "first hold" }]);
  await json("undo");
  expect((await json("runs", "show")).applied).toBe(false);

  const elsewhere = { cwd: await user.repo() };
  expect((await user.ok(["runs", "list", "--json"], elsewhere)).json.runs).toEqual([]);
  expect((await user.ok(["runs", "list", "--all", "--json"], elsewhere)).json.runs).toHaveLength(1);
  await json("runs", "delete", "mine", "--force");
  expect([await json("sandbox", "list"), existsSync(join(user.tangleHome, "runs", runId))]).toEqual([[], false]);
});

test("--detach returns before set-up ends, and wait exits as the run did", async () => {
  await using user = await setUp();
  const { runId } = await user.prompt("x", "--detach", "--setup", "sleep 600");
  expect((await user.json("runs", "cancel")).status).toBe("cancelled");
  expect(await user.tangle("runs", "wait", runId)).toMatchObject({
    exitCode: 1,
    json: { error: { code: "CANCELLED" } },
  });
  await user.prompt("x", "--detach", "--verify", "false");
  expect(await user.tangle("runs", "wait")).toMatchObject({ exitCode: 1, json: { error: { code: "VERIFY_FAILED" } } });
});

test("the JSON names the run even when the engine dies during its set-up", async () => {
  await using user = await setUp();
  const prompt = user.start([...user.promptArgs("x"), "--setup", "sleep 600", "--json"], { cwd: user.cwd });
  const { id } = await until(async () => (await user.json("runs", "list")).runs[0]);
  await until(() => prompt.output("stderr").includes("sleep 600"));
  process.kill((await user.json("engine", "status")).pid, "SIGKILL");
  expect((await prompt.finished).json).toMatchObject({ ok: false, runId: id, error: { runId: id } });
});

test.each([
  ["SIGINT", "cancelled"],
  ["SIGKILL", "interrupted"],
  ["SIGHUP", "running"],
] as const)("after %s to its command a run is %s, and goes on to its end", async (signal, status) => {
  await using user = await setUp();
  const { child, finished } = user.start(user.promptArgs("once hold"), { cwd: user.cwd });
  const release = await user.holding();
  child.kill(signal);
  const show = () => user.json("runs", "show");
  if (signal === "SIGHUP") await until(async () => (await show()).detached).then(() => child.kill("SIGKILL"));
  const { stderr } = await finished;
  await until(async () => (await show()).status === status);
  if (signal === "SIGINT") expect(stderr).toContain("tangle runs resume run_");
  await release();
  expect((await user.json("runs", "resume")).status).toBe("completed");
});

test("after a restart a detached run waits for its keys, and goes on when a command brings them", async () => {
  await using user = await setUp();
  const { runId } = await user.prompt("again hold", "--detach");
  const release = await user.holding();
  await user.prompt("other");
  await user.killEngine();
  const withoutKeys = { cwd: user.cwd, env: { ANTHROPIC_API_KEY: undefined } };
  const { runs } = (await user.ok(["runs", "list", "--json"], withoutKeys)).json;
  expect(runs[0]).toMatchObject({
    id: runId,
    status: "waiting",
    waitingFor: expect.stringContaining("ANTHROPIC_API_KEY"),
  });
  expect((await user.json("runs", "show", runId)).status).toBe("running");
  await release();
  expect((await user.json("runs", "wait", runId)).status).toBe("completed");
  expect(await user.sh(`grep -rl ${user.env.ANTHROPIC_API_KEY} . || true`, user.tangleHome)).toBe("");
});

test("deleting a run keeps the sandbox that a later run worked in", async () => {
  await using user = await setUp();
  const { runId, sandboxId } = await user.prompt("first");
  const later = await user.json("agent", "prompt", sandboxId, "second", "--harness", "claude-code");
  await user.json("runs", "delete", runId, "--force");
  expect((await user.ok(["diff"], { cwd: user.cwd })).stdout).toContain("+first\n+second");
  await user.json("runs", "delete", later.runId, "--force");
  expect(await user.json("sandbox", "list")).toEqual([]);
});

test("a name means this project's run before a later one of another project", async () => {
  await using user = await setUp();
  const { json, cwd } = user;
  const { runId } = await user.prompt("here", "--name", "fix");
  const other = await user.ok([...user.promptArgs("there"), "--name", "fix", "--json"], { cwd: await user.repo() });
  for (const command of ["runs show", "runs logs", "runs wait", "runs cancel", "diff", "apply"]) {
    expect((await json(...command.split(" "), "fix")).runId).toBe(runId);
  }
  expect((await user.ok(["runs", "resume", "fix"], { cwd })).stderr).toContain("nothing left to do");
  expect((await json("runs", "delete", "fix", "--force")).deleted).toEqual([runId]);
  expect((await json("runs", "show", "fix")).runId).toBe(other.json.runId);
  expect((await user.tangle("runs", "delete", "run", "--force")).json.error.code).toBe("NOT_FOUND");
});
