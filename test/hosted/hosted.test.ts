import { afterAll, afterEach, beforeEach, expect, test } from "bun:test";
import { join } from "node:path";
import { createClient } from "../../src/client/client.ts";
import { runCode } from "../../src/client/exec.ts";
import { actOnFiles } from "../../src/client/files.ts";
import { chooseTarget } from "../../src/client/target.ts";
import { refusal } from "../cli/fake-server.ts";
import { createWorld } from "../support/world.ts";
import { KEY, startHostedStandIn } from "./stand-in.ts";

const world = createWorld({ env: { TANGLE_API_KEY: KEY } });
let host: ReturnType<typeof startHostedStandIn>;
beforeEach(() => {
  host = startHostedStandIn();
});
afterEach(async () => {
  await host[Symbol.asyncDispose]();
  expect(host.breaches).toEqual([]);
});
afterAll(() => world[Symbol.asyncDispose]());

const tangle = (line: string, options = {}) => world.tangle(["--base-url", host.url, ...line.split(" ")], options);
const posts = () => host.requests.filter(({ route }) => !route.startsWith("GET"));

test("a create is sent in Tangle's fields, again under the same key when the host is busy", async () => {
  host.faults.push(refusal(503, "UNAVAILABLE", { "retry-after": "0" }));
  const made = await tangle("sandbox create --json --cpu 2 --accelerator-kind h100 --accelerator-memory 80");
  expect(made.json.resources).toEqual({ cpuCores: 2, accelerator: expect.objectContaining({ vramGb: 80 }) });
  const [first, second] = posts().map(({ headers }) => headers["idempotency-key"]);
  expect(second).toBe(first);
  expect((await tangle("sandbox list")).stdout).toContain(made.json.id);
  expect((await tangle(`sandbox delete --force ${made.json.id}`)).exitCode).toBe(0);
  expect((await tangle("environments list")).stdout).toMatch(/universal +docker/);
});

test.each(["tokens", "parts", "deltas"])("an answer that streams as %s is read whole", async (form) => {
  const { json } = await tangle(`agent prompt box ${form} --json --session s --system-prompt Terse --harness codex`);
  expect(json).toMatchObject({ success: true, response: "Hello there", costUsd: 0.25 });
  expect(posts()[0].body.backend).toEqual({ type: "codex", profile: { prompt: { systemPrompt: "Terse" } } });
});

test("the client keeps a prompt's time limit, and cancels the turn", async () => {
  const { json, exitCode } = await tangle("agent prompt box forever --json --timeout 300");
  expect([exitCode, json.errorCode]).toEqual([1, "TIMEOUT"]);
  expect(posts().at(-1).route).toEndWith("/cancel");
});

test("exec, code and a part of a file go by the documented routes", async () => {
  expect(await tangle("exec box -- ls")).toMatchObject({ exitCode: 3, stdout: "ran ls", stderr: "warned" });
  const client = createClient(chooseTarget({ baseUrl: host.url }, world.env));
  const read = await actOnFiles(client, "box", "read", { path: "a", offset: 2, length: 3 });
  expect(read).toEqual({ content: "234", encoding: "utf8", size: 10 });
  const { results } = await runCode(client, "box", { language: "bash", source: "ls", sessionId: "default" }, () => {});
  expect(results).toEqual([{ type: "text", text: '{"type":"json","value":1}' }]);
});

test("a batch ends with its last result, and a fleet is made, prompted and deleted", async () => {
  const batch = await tangle(
    "batch run --json --task a=One --task b=Two --backend x=codex --idempotency-key k --report r.html",
  );
  expect(batch.json).toMatchObject({ totalSuccess: 2, status: "completed" });
  expect(await Bun.file(join(world.home, "r.html")).text()).toContain("codex");
  expect(posts()[0].headers["idempotency-key"]).toBe("k");
  const fleet = await tangle("fleet run tokens --agents 2 --json");
  expect(fleet.json.results.map(({ result }) => result)).toEqual(["Hello there", "Hello there"]);
  expect(host.fleets.size).toBe(0);
});

const BATCH = "batch run --task a=One --backend x=codex";
test.each([
  ["agent prompt tokens --from .", "--from"],
  ["agent prompt box tokens --verify true", "--verify"],
  ["agent prompt box tokens --max-tokens 1000", "--max-tokens"],
  ["agent prompt box tokens --account work", "--account"],
  ["sandbox create --network none", "--network"],
  ["sandbox create --runtime kubernetes", "--runtime kubernetes"],
  ["sandbox create --max-processes 64", "--max-processes"],
  ["sandbox diff box", "`diff`"],
  ["agent sessions box", "agent sessions"],
  [`${BATCH} --reps 2`, "--reps"],
  [`${BATCH} --idempotency-key k --replay-only`, "--replay-only"],
  ["batch list", "batch list"],
  ["fleet run tokens --agents 2 --max-spend-usd 1", "--max-spend-usd"],
  ["batch delete bat_1 --force", "`delete`"],
  ["runs list", "`tangle runs`"],
  ["diff", "`diff`"],
  ["hub connect wiki --url https://wiki.test/mcp", "Registering"],
  ["supervise Go", "supervise"],
  ["graph run haiku-review --cloud --param topic=rain", "--cloud"],
  ["exec box -- cat", "Input"],
])("`%s` is refused by name before anything is spent", async (line, name) => {
  const { exitCode, stderr } = await tangle(line, { stdin: "input" });
  expect(stderr.split("cannot be used with the hosted service")).toEqual([
    expect.stringContaining(name),
    expect.any(String),
  ]);
  expect(exitCode).toBe(64);
  expect(posts()).toEqual([]);
});

test("the hosted service's own limits are checked first", async () => {
  const tasks = Array.from({ length: 1001 }, (_, at) => ({ id: `t${at}`, message: "Go" }));
  const file = join(world.write("big", { "tasks.json": JSON.stringify(tasks) }), "tasks.json");
  const { exitCode, stderr } = await tangle(`batch run --tasks ${file} --backend x=codex`);
  expect([exitCode, stderr]).toEqual([65, expect.stringContaining("at most 1000 tasks")]);
  expect(posts()).toEqual([]);
});
