// Behaviour that a scripted model cannot provoke in a real agent, played by a script that speaks claude-code's events.
import { expect, test } from "bun:test";
import { useWorld } from "../drivers/contract.ts";
import { createWorld, processesWith, uniqueSeconds, until } from "../support/world.ts";

const current = useWorld(createWorld);

const say = (...events: object[]) => `cat <<'END'\n${events.map((event) => JSON.stringify(event)).join("\n")}\nEND`;
const INIT = { type: "system", subtype: "init", session_id: "native-1" };
const text = (words: string) => ({ type: "assistant", message: { content: [{ type: "text", text: words }] } });
const result = (fields: object) => ({ type: "result", subtype: "success", ...fields });

async function start(script: string, ...flags: string[]) {
  const world = current();
  world.write("bin", { claude: `#!/bin/sh\n${script}` });
  const box = await world.create("--backend", "claude-code");
  return { box, ...world.start(["agent", "prompt", box, "Work", ...flags]) };
}
const run = async (script: string, ...flags: string[]) => (await start(script, "--json", ...flags)).finished;

test("an agent that reports success and never exits gives its answer, and its tree is ended", async () => {
  const seconds = uniqueSeconds();
  const { json } = await run(
    `${say(INIT, result({ result: "Done." }))}\ntrap '' TERM; setsid sleep ${seconds} & sleep ${seconds}`,
  );
  expect(json).toMatchObject({ success: true, response: "Done." });
  expect(processesWith(`sleep ${seconds}`)).toEqual([]);
});

test("an agent that goes silent times out, naming the stall and keeping its text and session", async () => {
  const { exitCode, json } = await run(`${say(INIT, text("Halfway there"))}\nsleep 600`, "--timeout", "2000");
  expect(exitCode).toBe(1);
  expect(json).toMatchObject({
    errorCode: "TIMEOUT",
    response: "Halfway there",
    sessionId: expect.stringMatching(/^ses_/),
  });
  expect(json.error).toMatch(/stalled, and had been silent for [\d.]+ s/);
});

test("an agent that is denied a permission and exits 0 with no answer fails, and says why", async () => {
  const { exitCode, json } = await run(say(INIT, result({ result: "", permission_denials: [{ tool_name: "Write" }] })));
  expect([exitCode, json.error]).toEqual([1, expect.stringContaining("denied permission to use Write")]);
});

test("an agent that recovers from an error succeeds with a warning", async () => {
  const retry = { type: "system", subtype: "api_retry", error: "overloaded" };
  const { exitCode, json } = await run(say(INIT, retry, text("Done."), result({ result: "Done." })));
  expect([exitCode, json.warnings]).toEqual([0, [expect.stringContaining("overloaded")]]);
});

test("an agent that exits 0 with no verdict, or crashes, has not succeeded", async () => {
  expect((await run(say(INIT, text("Thinking")))).json.error).toContain("exited with code 0 before finishing");
  expect((await run("echo not json; echo 'out of memory' >&2; exit 3")).json.error).toMatch(/code 3.*out of memory/);
});

test("usage that did not pass the gateway is the agent's own, at an unknown cost", async () => {
  const { json } = await run(say(result({ result: "Done.", usage: { input_tokens: 5, output_tokens: 2 } })));
  expect([json.usage.totalTokens, json.costUsd]).toEqual([7, null]);
});

test("control sequences in an agent's text do not reach the terminal", async () => {
  const hostile = "a\u001b]52;c;aGk=\u0007b\u001b[2Jc";
  const { stdout } = await (await start(say(text(hostile), result({ result: hostile })), "--stream")).finished;
  expect(stdout).toBe("abc\n");
});

test("kill -9 of the CLI ends the agent, and the next command finds what it had said", async () => {
  const seconds = uniqueSeconds();
  const { box, child, output } = await start(`${say(INIT, text("So far"))}\nsleep ${seconds}`, "--stream");
  await until(() => output("stdout").includes("So far"));
  child.kill("SIGKILL");
  const latest = async () => (await current().ok(["sandbox", "get", box, "--json"])).json.lastExecution;
  await until(async () => (await latest()).status !== "running");
  expect(await latest()).toMatchObject({ errorCode: "CANCELLED", response: "So far" });
  expect(processesWith(`sleep ${seconds}`)).toEqual([]);
});

test("a session takes one turn at a time, and keeps its agent", async () => {
  const { box, child, output, finished } = await start(`${say(INIT, text("Busy"))}\nsleep 600`, "--stream");
  await until(() => output("stdout").includes("Busy"));
  const { sessionId } = (await current().ok(["sandbox", "get", box, "--json"])).json.lastExecution;
  const again = async (...flags: string[]) =>
    (await current().tangle(["agent", "prompt", box, "More", "--json", ...flags])).json;
  expect((await again("--session", sessionId)).error.code).toBe("IN_PROGRESS");
  expect((await again("--session", sessionId, "--harness", "codex")).error.what).toContain("belongs to claude-code");
  child.kill("SIGTERM");
  expect((await finished).exitCode).toBe(143);
});
