// The real entry point, against a fake engine.
import { expect, test } from "bun:test";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { refusal, sse, useFakes } from "./fake-server.ts";

const fakes = useFakes();
const MAIN = join(import.meta.dir, "../../src/main.ts");
const BOX = { id: "sbx_1", name: "one", status: "running" };
const BACKEND = { harness: "pi", provider: "openai", model: "m", detected: true };
const STARTED = ["execution.started", { executionId: "e", sessionId: "ses_1", backend: BACKEND }];
const DONE = ["done", { status: "completed", totalCostUsd: null }];
const CHANGES = {
  id: "c",
  commits: 0,
  files: [{ path: "a.test.js", status: "modified", additions: 1, deletions: 2 }],
  additions: 1,
  deletions: 2,
};
const say = (delta) => ["message.part.updated", { part: { id: "p", type: "text", text: "" }, delta }];
const stdout = (text) => ["stdout", { base64: Buffer.from(text).toString("base64") }];

function start(home, argv, stdin = "ignore") {
  const env = { HOME: home, TANGLE_HOME: home };
  return Bun.spawn([process.execPath, "--no-env-file", MAIN, ...argv], { cwd: home, env, stdin, stderr: "pipe" });
}
async function finish(child) {
  const [out, err, code] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
  return { out, err, code };
}
const tangle = (...invocation) => finish(start(...invocation));

/** A run whose log is `events`. It stops after `done`, and without one its stream is cut. */
async function* runOf({ sandbox }, events) {
  const run = { id: "run_1", kind: "prompt", status: "running" };
  const logged = (event, data) => ["log", { entry: { event, data, at: 0 }, next: 0 }];
  yield ["run", run];
  if (sandbox) yield logged("sandbox.created", { sandboxId: BOX.id });
  for await (const [event, data] of events) {
    yield logged(event, data);
    if (event === "done") yield ["stopped", { ...run, status: data.status }];
  }
}

/** An engine with one sandbox, whose prompts and commands stream `events`. */
const engineStreaming = (events, other = () => undefined) =>
  fakes.engine((request) => {
    if (request.route.endsWith("/stream")) return sse(events);
    if (request.route === "POST /v1/runs") return sse(runOf(request.body, events));
    return /\/v1\/sandboxes(\/one|\/sbx_1)?$/.test(request.route) ? Response.json(BOX) : other(request);
  });

test("a usage error under --json is one document and exit 64", async () => {
  const { out, err, code } = await tangle(fakes.folder(), ["sandbox", "lst", "--json"]);
  expect([JSON.parse(out).error.code, err, code]).toEqual(["USAGE", "", 64]);
});

test("engine status and stop start no engine", async () => {
  const home = fakes.folder();
  expect(JSON.parse((await tangle(home, ["engine", "status", "--json"])).out)).toEqual({ running: false });
  expect((await tangle(home, ["engine", "stop"])).code).toBe(0);
  expect(existsSync(join(home, "engine.log"))).toBe(false);
});

test("a streamed prompt keeps the answer on stdout, clean, and the rest on stderr", async () => {
  const { home } = engineStreaming([STARTED, say("a\x1b]0;"), say("x\x07b"), ["changes", CHANGES], DONE]);
  const { out, err, code } = await tangle(home, ["agent", "prompt", "- go", "--from", ".", "--stream"]);
  expect([out, code]).toEqual(["ab\n", 0]);
  expect(err).toMatch(/Using pi.*a\.test\.js.*Cost +unknown.*ses_1.*tangle apply/s);
});

test("a warning keeps off the answer's line where both streams go to one file", async () => {
  const warning = ["warning", { code: "AGENT_WARNING", message: "Mind this" }];
  const { home } = engineStreaming([STARTED, say("Half a line"), warning, DONE]);
  const command = ["sh", "-c", '"$@" 2>&1', "sh", process.execPath, MAIN, "agent", "prompt", "one", "go", "--stream"];
  const joined = await Bun.spawn(command, { cwd: home, env: { HOME: home, TANGLE_HOME: home } }).stdout.text();
  expect(joined).toMatch(/Half a line\n.*Mind this/);
});

test("a busy engine that lacks a route is named as another version", async () => {
  const error = { code: "NOT_FOUND", message: "There is no route GET /v1/runs" };
  const { home } = fakes.engine(() => Response.json({ error }, { status: 404 }));
  expect(JSON.parse((await tangle(home, ["runs", "list", "--json"])).out).error).toMatchObject({
    code: "IN_PROGRESS",
    fix: { command: "tangle engine status" },
  });
});

test("nothing is copied when no agent can run", async () => {
  const { home, requests } = fakes.engine(() => refusal(400, "CREDENTIALS_MISSING"));
  expect((await tangle(home, ["agent", "prompt", "go", "--from", "."])).code).toBe(77);
  expect(requests.map(({ route }) => route)).toEqual(["POST /v1/runs"]);
});

test("a prompt from stdin goes to the sandbox in use, and one over the limit goes nowhere", async () => {
  const { home, requests } = engineStreaming([STARTED, DONE]);
  writeFileSync(join(home, "big"), "x".repeat(2 ** 20 + 1));
  expect((await tangle(home, ["agent", "prompt", "one", "-"], Bun.file(join(home, "big")))).code).toBe(65);
  expect(requests).toBeEmpty();
  await tangle(home, ["use", "one"]);
  await tangle(home, ["agent", "prompt", "-"], Buffer.from("é\n"));
  expect(requests.at(-1)).toMatchObject({
    route: "POST /v1/runs",
    body: { spec: { sandboxId: "sbx_1", text: "é\n" } },
  });
});

test("a cut stream gives the partial answer and the way to the work", async () => {
  const { home } = engineStreaming([STARTED, say("half")]);
  const { out, code } = await tangle(home, ["agent", "prompt", "one", "go", "--json", "--stream"]);
  expect(code).toBe(1);
  expect(JSON.parse(out)).toMatchObject({
    ok: false,
    outcome: "failed",
    errorCode: "STREAM_INTERRUPTED",
    response: "half",
    sessionId: "ses_1",
    fix: { command: "tangle runs resume run_1" },
  });
});

test("--apply holds back when protected files changed", async () => {
  const check = { command: "t", passed: true, exitCode: 0, durationMs: 1, output: "", protectedChanged: ["a.test.js"] };
  const { home, requests } = engineStreaming([STARTED, ["changes", CHANGES], ["verify.completed", check], DONE]);
  const { out, code } = await tangle(home, ["agent", "prompt", "one", "go", "--verify", "t", "--apply", "--json"]);
  expect([JSON.parse(out).errorCode, code]).toEqual(["PROTECTED_CHANGED", 1]);
  expect(requests.at(-1).route).toBe("POST /v1/runs");
});

test.each([
  ["SIGINT", 130],
  ["SIGTERM", 143],
])("%s cancels the turn, prints what there is and exits %i", async (signal, exitCode) => {
  const cancelled = Promise.withResolvers();
  async function* events() {
    yield* [STARTED, say("half")];
    await cancelled.promise;
    yield ["error", { error: { code: "CANCELLED", message: "Cancelled" } }];
    yield ["done", { status: "failed", totalCostUsd: 0.5 }];
  }
  const { home, requests } = engineStreaming(events(), () => Response.json(cancelled.resolve() ?? {}));
  const child = start(home, ["agent", "prompt", "one", "go", "--json", "--stream"]);
  await child.stderr.getReader().read();
  child.kill(signal);
  expect(await child.stdout.json()).toMatchObject({ errorCode: "CANCELLED", response: "half", costUsd: 0.5 });
  expect(await child.exited).toBe(exitCode);
  expect(requests.at(-1).route).toBe("POST /v1/runs/run_1/cancel");
});

test("exec quotes several words, forwards stdin and does not wait for it to close", async () => {
  const written = Promise.withResolvers();
  async function* events() {
    yield ["started", { commandId: "c" }];
    yield stdout(`\x1b[1m${await written.promise}`);
    yield ["exit", { exitCode: 7 }];
  }
  const { home, requests } = engineStreaming(events(), ({ body }) => Response.json(written.resolve(body) ?? {}));
  const child = start(home, ["exec", "one", "--", "echo", "a b", "--json"], "pipe");
  child.stdin.write("input");
  child.stdin.flush();
  expect(await finish(child)).toEqual({ out: "\x1b[1minput", err: "", code: 7 });
  expect(requests[0].body).toMatchObject({ command: "echo 'a b' --json", stdin: true });
});

const flood = [...Array(96).fill(stdout("x".repeat(2 ** 16))), stdout("end"), ["exit", { exitCode: 0 }]];

test("exec delivers all its output to a slow reader, and only the end of it as JSON", async () => {
  const { home } = engineStreaming(flood);
  const child = start(home, ["exec", "one", "--", "x"]);
  await Bun.sleep(300);
  expect((await finish(child)).out.length).toBe(96 * 2 ** 16 + 3);
  const result = JSON.parse((await tangle(home, ["exec", "one", "--json", "--", "x"])).out);
  expect([result.stdout.length, result.stdout.slice(-3), result.truncated]).toEqual([4 * 2 ** 20, "end", true]);
});

test("a closed pipe ends the command quietly", async () => {
  const { home } = engineStreaming(flood);
  const line = ["/bin/sh", "-c", '"$0" --no-env-file "$1" exec one -- x | head -c 1', process.execPath, MAIN];
  const env = { HOME: home, TANGLE_HOME: home, PATH: "/usr/bin:/bin" };
  expect(await finish(Bun.spawn(line, { cwd: home, env, stderr: "pipe" }))).toEqual({ out: "x", err: "", code: 0 });
});

test("delete needs --force in a script, and one unknown name deletes nothing", async () => {
  const { home, requests } = engineStreaming([]);
  expect((await tangle(home, ["sandbox", "delete", "one"])).code).toBe(64);
  expect((await tangle(home, ["sandbox", "delete", "one", "typo", "--force"])).code).toBe(1);
  expect(requests.filter(({ route }) => route.startsWith("DELETE"))).toBeEmpty();
});
