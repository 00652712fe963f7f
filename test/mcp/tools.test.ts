import { afterAll, beforeAll, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { createWorld, processesWith, uniqueSeconds, until } from "../support/world.ts";
import { handleIn, serve } from "./support.ts";

const world = createWorld();
let repo: string;
let box: string;
let mcp: Awaited<ReturnType<typeof serve>>;

beforeAll(async () => {
  repo = await world.repo({ "a.txt": "one\ntwo\ntwo\n", "src/b.ts": "const two = 2;\n" });
  box = await world.create("--from", repo, "--name", "work");
  mcp = await serve(world, "work", "--name", "mine");
});
afterAll(async () => {
  await mcp.client.close();
  await world[Symbol.asyncDispose]();
});

const failure = (text) => ({ isError: true, text: expect.stringContaining(text) });
const isRunning = (seconds) => processesWith(`sleep ${seconds}`).length > 0;

test("it lists eight tools, with what each may do", async () => {
  const { tools } = await mcp.client.listTools();
  const namesOf = (hint) => tools.filter(({ annotations }) => annotations[hint]).map(({ name }) => name.slice(8));
  expect(namesOf("readOnlyHint")).toEqual(["read", "list", "search", "diff"]);
  expect(namesOf("destructiveHint")).toEqual(["exec", "write", "run_code", "edit"]);
  expect(tools[2].inputSchema.required).toEqual(["path", "content"]);
  expect(mcp.client.getServerVersion().name).toBe("mine");
});

test("files are searched, edited and diffed in the copy", async () => {
  expect((await mcp.call("diff")).text).toBe("[No changes]");
  expect((await mcp.call("search", { pattern: "tw." })).text).toBe(
    "a.txt:2:two\na.txt:3:two\nsrc/b.ts:1:const two = 2;",
  );
  expect((await mcp.call("search", { pattern: "TWO", glob: "*.ts", ignoreCase: true })).text).toStartWith("src/b.ts:1");
  expect(await mcp.call("edit", { path: "a.txt", oldText: "two", newText: "2" })).toMatchObject(failure("2 times"));
  await mcp.call("edit", { path: "a.txt", oldText: "one", newText: "$& é" });
  expect((await mcp.call("read", { path: "a.txt" })).text).toBe("$& é\ntwo\ntwo\n");
  expect((await mcp.call("diff")).text).toContain("-one\n+$& é");
  expect((await mcp.call("diff", { stat: true })).text).toBe("modified a.txt +1 -1");
  expect(await Bun.file(join(repo, "a.txt")).text()).toStartWith("one");
});

test("paths and patterns stay text, and mean the sandbox's files", async () => {
  const name = `-x '$(touch ran)' "%2F?#.txt`;
  await mcp.call("write", { path: `odd/${name}`, content: "a.*$(b)" });
  expect((await mcp.call("list", { path: "odd" })).text).toBe(`${name}\t7 bytes`);
  expect((await mcp.call("search", { pattern: ".*$(b)", literal: true })).text).toBe(`odd/${name}:1:a.*$(b)`);
  expect((await mcp.call("list")).text).not.toContain("ran");
  const outside = join(world.write("private", { "note.txt": "mine" }), "note.txt");
  expect(await mcp.call("read", { path: outside })).toMatchObject(failure("has no"));
  expect(existsSync(join(repo, "odd"))).toBe(false);
});

test("failures are results", async () => {
  const failed = await mcp.call("exec", { command: "mkfifo /tmp/pipe; echo $WHY >&2; exit 3", env: { WHY: "no" } });
  expect(failed).toMatchObject({ isError: true, text: "no\n[Exit code 3]" });
  for (const [tool, input, text] of [
    ["read", {}, "path: is missing"],
    ["read", { path: "src" }, "a folder"],
    ["read", { path: "/tmp/pipe" }, "not a regular file"],
    ["read", { path: "/bin/sh" }, "binary"],
    ["write", { path: "/tmp/pipe", content: "" }, "Cannot write"],
    ["search", { pattern: "(" }, "regular expression"],
    ["exec", {}, "either a command"],
    ["exec", { handle: "run-0" }, "no run"],
    ["exec", { command: "sleep 600", timeoutMs: 100 }, "timeoutMs"],
    ["fly", {}, "no tool"],
  ])
    expect(await mcp.call(tool, input)).toMatchObject(failure(text));
  expect(mcp.protocolErrors).toEqual([]);
});

test("long output is cut, and is whole in the file that it names", async () => {
  const { text } = await mcp.call("exec", { command: "seq 500000" });
  expect(text.length).toBeLessThan(25_000);
  expect(text).toMatch(/^1\n2\n[\s\S]*\n500000\n\[Exit code 0\]$/);
  expect(await world.exec(box, `seq 500000 | cmp - ${text.match(/sandbox at (.+)\]/)[1]} && echo same`)).toBe("same\n");
});

test("a long file comes in parts that split no character", async () => {
  const content = `x${"€".repeat(10_000)}`;
  await mcp.call("write", { path: "/tmp/long", content });
  const [, first, offset] = (await mcp.call("read", { path: "/tmp/long" })).text.match(/^(.*)\n.*offset (\d+)/);
  expect(first + (await mcp.call("read", { path: "/tmp/long", offset: Number(offset) })).text).toBe(content);
});

test("a command that outlasts the client's timeout gives a handle, to poll and to cancel", async () => {
  await using quick = await serve(world, box, "--wait", "200");
  const seconds = uniqueSeconds();
  const command = `until [ -e /tmp/go ]; do sleep 0.02; done; echo later; sleep ${seconds}`;
  const handle = handleIn(await quick.call("exec", { command }, { timeout: 10_000 }));
  await quick.call("write", { path: "/tmp/go", content: "" });
  await until(async () => (await quick.call("exec", { handle })).text.startsWith("later\n"));
  expect(isRunning(seconds)).toBe(true);
  expect(await quick.call("exec", { handle, cancel: true })).toMatchObject({ text: "[Stopped]", isError: false });
  await until(() => !isRunning(seconds));
});

test("a call reports progress, and cancelling it stops the command", async () => {
  const seconds = uniqueSeconds();
  const cancel = new AbortController();
  const onprogress = ({ message }) => message === "working" && cancel.abort("seen");
  const call = mcp.call("exec", { command: `echo working; sleep ${seconds}` }, { onprogress, signal: cancel.signal });
  expect(await call.catch(String)).toContain("seen");
  await until(() => !isRunning(seconds));
});

test.each([
  ["stdin", 0],
  ["SIGINT", 130],
  ["SIGTERM", 143],
])("ended by %s, it stops its commands and has printed only protocol", async (how, exitCode) => {
  const seconds = uniqueSeconds();
  const server = Bun.spawn([world.binary, "mcp", "serve", box, "--json"], {
    env: world.env,
    stdio: ["pipe", "pipe", "pipe"],
  });
  const params = { name: "sandbox_exec", arguments: { command: `sleep ${seconds}`, waitMs: 1 } };
  server.stdin.write(`not json\n${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params })}\n`);
  await until(() => isRunning(seconds));
  if (how === "stdin") server.stdin.end();
  else server.kill(how);
  expect(await server.exited).toBe(exitCode);
  expect(JSON.parse(await server.stdout.text()).id).toBe(1);
  expect(await server.stderr.text()).toBe("");
  await until(() => !isRunning(seconds));
});

test("an unknown sandbox fails at the start, on stderr", async () => {
  const result = await world.tangle(["mcp", "serve", "absent", "--json"]);
  expect(result).toMatchObject({ exitCode: 1, stdout: "", stderr: expect.stringContaining("absent") });
});
