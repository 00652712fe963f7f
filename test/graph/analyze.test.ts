import { afterAll, expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { evidenceOf, maskOf } from "../../src/commands/graph/shared/analyze/evidence.ts";
import { factsOf } from "../../src/commands/graph/shared/analyze/facts.ts";
import { USAGE_PER_ANSWER } from "../support/scripted-model.ts";
import { createWorld, processesWith, REAL_KEY, uniqueSeconds } from "../support/world.ts";
import { commands, graphFile, route } from "./support.ts";

const world = createWorld();
afterAll(() => world[Symbol.asyncDispose]());
const STAND_IN = [process.execPath, join(import.meta.dir, "braid-stand-in.mjs")];
const folder = world.write("tools", {
  braid: `#!/bin/sh\nexec ${STAND_IN.map((word) => `'${word}'`).join(" ")} "$@"\n`,
  "reviewer.json": JSON.stringify({ name: "reviewer", prompt: { appendSystemPrompt: "Be a stern reviewer." } }),
});
const SECRETS = ["hunter two's value", REAL_KEY, `ghp_${"a1".repeat(18)}`];
await world.ok(["secret", "create", "DB"], { stdin: SECRETS[0] });
const graph = graphFile(world, {
  nodes: commands({ test: "date +%N; exit 1", fix: `echo "${SECRETS.join(" ")}" $TANGLE_VISIT` }),
  entry: ["test"],
  edges: [route("test", "fix", { when: { pointer: "/ok", equals: false }, maxTraversals: 2 }), route("fix", "test")],
});
const { json: report } = await world.tangle(["graph", "run", graph, "--json"]);

let logs = 0;
async function analyze(flags: string[], env = {}) {
  const log = join(folder, `log-${++logs}`);
  const result = await world.tangle(["graph", "analyze", report.runId, "--profile", "reviewer.json", ...flags], {
    cwd: folder,
    env: { BRAID_BIN: "./braid", BRAID_LOG: log, ...env },
  });
  const lines = existsSync(log) ? readFileSync(log, "utf8").trim().split("\n") : [];
  const [start, ...requests] = lines.map((line) => JSON.parse(line));
  return Object.assign(result, { start, requests });
}

test("the facts come first, and Braid gets the evidence but no secret", async () => {
  const { exitCode, stdout, start, requests } = await analyze([]);
  expect(exitCode).toBe(0);
  expect(stdout).toMatch(
    /Critical path.*Cost by node.*no progress\n +test +2 laps.*not Braid's cited.*The loop never changed a file\.\n$/s,
  );
  expect(stdout).not.toMatch(/earlier conversation|Half of/);
  expect(start.args).toEqual(["rpc", "--profile", join(folder, "reviewer.json")]);
  expect(requests.map(({ command, fault }) => fault ?? command)).toEqual(["initialize", "send", "shutdown"]);
  expect(requests[1].params.text).toContain("[secret] [secret] [secret] fix#2");
  for (const secret of SECRETS) expect(JSON.stringify([start, requests])).not.toContain(secret);
  expect(existsSync(requests[0].params.workspace)).toBe(false);
});

test("--dry-run shows what Braid selected, and sends nothing", async () => {
  const { json, requests } = await analyze(["--dry-run", "--json"], {
    BRAID_BIN: undefined,
    PATH: `${folder}:/usr/bin:/bin`,
  });
  expect(json).toMatchObject({
    setup: { runner: "pi", model: "some/model" },
    evidence: expect.stringContaining("fix#2"),
  });
  expect(requests.map(({ command }) => command)).toEqual(["initialize", "get_state", "shutdown"]);
});

test("without Braid there are still the facts, and the command that installs it", async () => {
  const { exitCode, stdout, stderr } = await analyze([], { BRAID_BIN: "./absent" });
  expect([exitCode, stdout.includes("Critical path")]).toEqual([69, true]);
  expect(stderr).toContain("npm install --global @tangle-network/braid");
});

test.each([
  ["refuse", "NO_CONNECTION"],
  ["fail", "The model is overloaded"],
  ["crash", "The database is locked"],
])("a Braid that does %s is reported in its own words", async (mode, words) => {
  const { exitCode, json } = await analyze(["--json"], { BRAID_STAND_IN: mode });
  expect([exitCode, json.error.code, json.facts.status]).toEqual([1, "BRAID_FAILED", "failed"]);
  expect(json.error.cause).toContain(words);
});

test("--timeout ends Braid and what it started", async () => {
  const seconds = uniqueSeconds();
  const { json, requests } = await analyze(["--json", "--timeout", "1500"], {
    BRAID_STAND_IN: "hang",
    BRAID_SLEEP: seconds,
  });
  expect([json.error.code, requests.at(-1).command]).toEqual(["TIMEOUT", "send"]);
  expect([...processesWith(seconds), ...processesWith(join(folder, "reviewer.json"))]).toEqual([]);
});

test("--builtin runs the profile on a local agent, under a budget", async () => {
  world.model.setScript(() => ({ text: "Nothing was fixed." }));
  const flags = ["--builtin", "--seat", "claude", "--json"];
  const { json, start } = await analyze(flags);
  expect(json.analysis).toMatchObject({ by: "builtin", text: "Nothing was fixed.", usage: USAGE_PER_ANSWER });
  const sent = world.model.requests.map(({ raw }) => raw).join();
  expect([start, sent.includes("Be a stern reviewer."), sent.includes("fix#2")]).toEqual([undefined, true, true]);
  for (const secret of SECRETS) expect(sent).not.toContain(secret);
  expect((await analyze([...flags, "--max-tokens", "10"])).json.error.code).toBe("BUDGET_EXHAUSTED");
  expect((await world.ok(["sandbox", "list", "--json"])).json).toEqual([]);
});

test("the stand-in refuses what the protocol does", () => {
  const initialize = { command: "initialize", params: { workspace: folder } };
  const send = { command: "send", params: { text: "Hello" } };
  const long = { ...send, operationId: "op", params: { text: "x".repeat(5 * 1024 * 1024) } };
  const lines = [{ ...send, operationId: "op" }, { ...initialize, extra: 1 }, initialize, send, long].map(
    (request, index) => `${JSON.stringify({ version: 1, requestId: `r${index}`, ...request })}\n`,
  );
  const { stdout } = Bun.spawnSync([...STAND_IN, "rpc", "--profile", "p"], { stdin: Buffer.from(lines.join("")) });
  const codes = [...stdout.toString().matchAll(/"code":"(\w+)"/g)].map(([, code]) => code);
  expect(codes).toEqual(["WRONG_ORDER", "UNKNOWN_KEY", "OPERATION_ID_REQUIRED", "LINE_TOO_LONG"]);
});

const made = (id: string, after: string[], durationMs: number, more = {}) => ({
  ...report.visits[0],
  ...{ id, node: id.split("#")[0], kind: "agent", after, durationMs, result: id, costUsd: 1, ...more },
});

test("the critical path takes the slower branch, and an unknown cost stays unknown", () => {
  const visits = [
    made("a#1", [], 10),
    made("slow#1", ["a#1"], 50),
    made("quick#1", ["a#1"], 20, { costUsd: null }),
    made("join#1", ["slow#1", "quick#1"], 5, { costUsd: 3 }),
  ];
  const { criticalPath, costByNode } = factsOf({ ...report, visits });
  expect([criticalPath.durationMs, ...criticalPath.visits.map(({ id }) => id)]).toEqual([
    65,
    "a#1",
    "slow#1",
    "join#1",
  ]);
  expect(costByNode.map(({ node, costUsd }) => `${node} ${costUsd}`)).toEqual([
    "quick null",
    "join 3",
    "slow 1",
    "a 1",
  ]);
});

test("a lap is idle only if neither the files nor the result changed", () => {
  const visits = [
    made("judge#1", [], 1, { result: "no", changesId: "one" }),
    made("fix#1", ["judge#1"], 1),
    made("judge#2", ["fix#1"], 1, { result: "no", changesId: "two" }),
    made("fix#2", ["judge#2"], 1, { costUsd: 7 }),
    made("judge#3", ["fix#2"], 1, { result: "no", changesId: "two" }),
  ];
  expect(factsOf({ ...report, visits }).stalledLoops).toMatchObject([
    { node: "judge", visits: ["judge#3"], costUsd: 8 },
  ]);
});

test("a huge run's evidence fits a prompt, and keeps its ending", () => {
  const visits = Array.from({ length: 1000 }, (_, n) =>
    made(`a#${n}`, [], 1, { result: `${"é".repeat(500)} end ${n}` }),
  );
  const evidence = evidenceOf({ ...report, visits }, maskOf([]));
  expect(Buffer.byteLength(evidence)).toBeLessThanOrEqual(160_000);
  expect(JSON.parse(evidence).visits.at(-1).result).toEndWith("end 999");
});

test.each([
  ["postgres://me:pa55word@db/app", "postgres://me:[secret]@db/app"],
  ["Authorization: Bearer abc.def.ghi", "Authorization: Bearer [secret]"],
  ['{"password": "correct-horse"}', '{"password": "[secret]"}'],
  ["a -----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY----- b", "a [secret] b"],
  [`sk-ant-${"x".repeat(30)} AKIA${"A".repeat(16)}`, "[secret] [secret]"],
  ["?q=known%20value", "?q=[secret]"],
  [
    "The task-runner-for-everything used maxTokens: 20000000",
    "The task-runner-for-everything used maxTokens: 20000000",
  ],
])("masks %j", (text, expected) => expect(maskOf(["known value"])(text)).toBe(expected));
