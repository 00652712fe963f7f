import { expect, test } from "bun:test";
import { PromptFold } from "../../src/api/prompt-fold.ts";
import { TangleError } from "../../src/base/errors.ts";

function fold(...events) {
  const updates = [];
  const folding = new PromptFold((update) => updates.push(update));
  for (const [event, data] of events) folding.add({ event, data });
  return {
    updates,
    ...folding.finish({ sandboxId: "s", durationMs: 1 }, new TangleError("STREAM_INTERRUPTED", "cut")),
  };
}
const text = (id, text, delta) => ["message.part.updated", { part: { id, type: "text", text }, delta }];
const tool = (state) => ["message.part.updated", { part: { id: "t", type: "tool", tool: "bash", state } }];
const DONE = ["done", { status: "completed" }];

test("deltas, whole parts and repeated tokens give each piece of text once", () => {
  const { result, updates } = fold(
    text("a", "", "He"),
    ["token", { delta: "He" }],
    text("a", "Hello"),
    text("b", "Bye"),
    DONE,
  );
  expect(updates.filter(({ event }) => event === "text").map(({ data }) => data.text)).toEqual(["He", "llo", "Bye"]);
  expect(result).toMatchObject({ success: true, response: "Hello\n\nBye", costUsd: null });
});

test("a tool call is announced once, with its input", () => {
  const input = { command: "ls" };
  const states = [{ status: "pending" }, { status: "running", input }, { status: "error", error: "no" }];
  const { result, updates } = fold(...states.map(tool));
  expect(updates.map(({ event }) => event)).toEqual(["tool.called", "tool.failed"]);
  expect(result.toolInvocations).toEqual([{ tool: "bash", status: "error", input, output: "no" }]);
});

test("usage is read under other servers' names", () => {
  const { result } = fold(["result", { finalText: "x", usage: { tokensIn: 3, completion_tokens: 4 } }], DONE);
  expect(result.usage).toMatchObject({ inputTokens: 3, outputTokens: 4, totalTokens: 7 });
});

test.each([
  ["STREAM_INTERRUPTED", [["result", { finalText: "part" }]]],
  ["AGENT_FAILED", [["done", { status: "failed" }]]],
  ["TIMEOUT", [["error", { error: { code: "TIMEOUT", message: "slow" } }]]],
  ["VERIFY_FAILED", [["verify.completed", { passed: false }], DONE]],
])("%s is no success, and keeps the partial answer", (errorCode, ending) => {
  const { result } = fold(text("a", "part"), ...ending);
  expect(result).toMatchObject({ success: false, status: "failed", errorCode, response: "part" });
});
