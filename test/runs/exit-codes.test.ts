// `runs wait` exits as the command that started the run did, whatever the kind and however it ended.
import { afterAll, expect, test } from "bun:test";
import { batchRun, standIn } from "../batch/support.ts";
import { commands, graphFile, route } from "../graph/support.ts";
import { createWorld } from "../support/world.ts";

const world = createWorld();
afterAll(() => world[Symbol.asyncDispose]());
standIn(world, 'case "$prompt" in *fail*) exit 1;; esac; answer Done');
world.model.setScript(({ prompt }) =>
  prompt === "rejected" ? { status: 401 } : { tool: prompt === "stop" ? "stop" : "submit_result", input: {} },
);

const AGENT = ["--harness", "claude-code", "--from", "."];
const APPROVED = { when: { pointer: "/choice", equals: "approve" } };
const graph = (command: string, gated = false) => [
  ...["graph", "run"],
  graphFile(world, {
    nodes: commands({ build: command, publish: "true" }),
    gates: gated ? [{ id: "ship", question: "Ship it?", choices: ["approve"] }] : [],
    entry: ["build"],
    edges: gated ? [route("build", "ship"), route("ship", "publish", APPROVED)] : [route("build", "publish")],
  }),
];

test.each<[string, () => string[], number]>([
  ["a prompt that passes", () => ["agent", "prompt", "work", ...AGENT], 0],
  ["a prompt whose agent fails", () => ["agent", "prompt", "fail", ...AGENT], 1],
  ["a batch that passes", () => batchRun(1, "--from", "."), 0],
  ["a batch with a failed task", () => batchRun(1, "--from", ".", "--task", "bad=fail"), 1],
  ["a batch whose set-up fails", () => batchRun(1, "--from", ".", "--setup", "false"), 1],
  ["a fleet that passes", () => ["fleet", "run", "work", "--agents", "1", ...AGENT], 0],
  ["a fleet whose agent fails", () => ["fleet", "run", "fail", "--agents", "1", ...AGENT], 1],
  ["a supervisor that submits", () => ["supervise", "submit"], 0],
  ["a supervisor that gives up", () => ["supervise", "stop"], 1],
  ["a supervisor whose key is rejected", () => ["supervise", "rejected"], 77],
  ["a graph that passes", () => graph("true"), 0],
  ["a graph whose step fails", () => graph("false"), 1],
  ["a graph that waits at a gate", () => graph("true", true), 1],
])("%s", async (_, args, expected) => {
  const cwd = await world.repo();
  const started = await world.tangle([...args().filter((arg) => arg !== "--json"), "--json"], { cwd });
  const waited = await world.tangle(["runs", "wait", "--json"], { cwd });
  expect([started.exitCode, waited.exitCode], started.stdout).toEqual([expected, expected]);
  expect(waited.json).toMatchObject({ runId: started.json.runId, ok: expected === 0 });
});
