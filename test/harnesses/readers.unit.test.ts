import { describe, expect, test } from "bun:test";
import fc from "fast-check";
import { HARNESSES } from "../../src/harnesses/registry.ts";

const TURN = {
  prompt: "Fix it",
  model: "m",
  gateway: { url: "http://127.0.0.1:1", key: "placeholder", api: "messages" },
  workspace: "/workspace",
  home: "/home/agent",
  sessionDir: "/sessions/one",
};

/** Reads lines as the engine does. */
function read(id, lines, turn = {}) {
  const reader = HARNESSES[id].reader({ ...TURN, ...turn });
  const events = lines.flatMap((line) => reader.read(line));
  if (!events.some(({ type }) => type === "end")) events.push(...(reader.exited?.(0, "") ?? []));
  const all = (type) => events.filter((event) => event.type === type);
  return { events, all, text: all("text").reduce((text, { delta }) => text + delta, "") };
}

const claude = {
  init: { type: "system", subtype: "init", session_id: "s1" },
  stream: (event) => ({ type: "stream_event", event }),
  says: (id, text) => ({ type: "assistant", message: { id, content: [{ type: "text", text }] } }),
  result: (fields) => ({ type: "result", subtype: "success", is_error: false, ...fields }),
};
const piMessage = (fields) => ({ type: "message_end", message: { role: "assistant", ...fields } });

/** A run of each agent, trimmed from its real output: it runs `ls`, which prints "a.txt", and answers "Done". */
const RUNS = {
  "claude-code": [
    claude.init,
    {
      type: "assistant",
      message: { id: "m1", content: [{ type: "tool_use", id: "t1", name: "Bash", input: { command: "ls" } }] },
    },
    {
      type: "user",
      message: { content: [{ type: "tool_result", tool_use_id: "t1", content: "a.txt", is_error: false }] },
    },
    claude.stream({ type: "message_start", message: { id: "m2" } }),
    claude.stream({ type: "content_block_delta", delta: { type: "text_delta", text: "Done" } }),
    claude.says("m2", "Done"),
    claude.stream({ type: "message_stop" }),
    claude.result({
      result: "Done",
      permission_denials: [],
      usage: { input_tokens: 10, output_tokens: 3, cache_read_input_tokens: 5 },
    }),
  ],
  codex: [
    { type: "thread.started", thread_id: "s1" },
    { type: "item.completed", item: { id: "e", type: "error", message: "Model metadata for `m` not found." } },
    { type: "item.started", item: { id: "t1", type: "command_execution", command: "ls", status: "in_progress" } },
    {
      type: "item.completed",
      item: { id: "t1", type: "command_execution", aggregated_output: "a.txt", status: "completed" },
    },
    { type: "item.completed", item: { id: "m", type: "agent_message", text: "Done" } },
    { type: "turn.completed", usage: { input_tokens: 15, cached_input_tokens: 5, output_tokens: 3 } },
  ],
  opencode: [
    { type: "step_start", sessionID: "s1" },
    {
      type: "tool_use",
      sessionID: "s1",
      part: {
        tool: "bash",
        callID: "t1",
        state: { status: "completed", input: { command: "ls" }, output: "a.txt", metadata: { exit: 0 } },
      },
    },
    { type: "text", sessionID: "s1", part: { text: "Done" } },
    {
      type: "step_finish",
      sessionID: "s1",
      part: { reason: "stop", tokens: { input: 10, output: 3, cache: { read: 5 } } },
    },
  ],
  pi: [
    { type: "session", id: "s1" },
    { type: "tool_execution_start", toolCallId: "t1", toolName: "bash", args: { command: "ls" } },
    {
      type: "tool_execution_end",
      toolCallId: "t1",
      result: { content: [{ type: "text", text: "a.txt" }] },
      isError: false,
    },
    { type: "message_update", assistantMessageEvent: { type: "text_delta", delta: "Done" } },
    piMessage({ stopReason: "stop", usage: { input: 10, output: 3, cacheRead: 5 } }),
    { type: "agent_end" },
    { type: "agent_settled" },
  ],
};

/** The value with any of its parts swapped for other JSON, which reaches far deeper into a reader than noise does. */
function corrupted(value) {
  const noise = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom(null, [null], { toString: 1, valueOf: 1 }));
  let intact = fc.constant(value);
  if (Array.isArray(value)) intact = fc.tuple(...value.map(corrupted));
  else if (typeof value === "object") {
    intact = fc.record(Object.fromEntries(Object.entries(value).map(([key, field]) => [key, corrupted(field)])));
  }
  return fc.oneof({ arbitrary: intact, weight: 5 }, { arbitrary: noise, weight: 1 });
}

describe.each(Object.keys(RUNS))("the %s reader", (id) => {
  test("reports the session, the tool, the text and the end, once each", () => {
    const { all, text } = read(id, RUNS[id]);
    expect(all("session")).toEqual([{ type: "session", id: "s1" }]);
    expect(all("tool-start")).toMatchObject([
      { id: "t1", name: expect.stringMatching(/^(bash|shell)$/i), input: { command: "ls" } },
    ]);
    expect(all("tool-end")).toEqual([{ type: "tool-end", id: "t1", output: "a.txt", failed: false }]);
    expect(text).toBe("Done");
    expect(all("warning")).toEqual([]);
    expect(all("end").map(({ error }) => error)).toEqual([undefined]);
  });

  test("does not take silence for success", () => {
    expect(read(id, RUNS[id].slice(0, 1)).all("end")).toEqual([]);
  });

  test("gives well-formed events for any JSON", () => {
    const lines = fc.array(fc.oneof(...RUNS[id].map(corrupted)), { maxLength: 20 });
    const property = fc.property(lines, (someLines) => {
      for (const { usage, input: _input, failed: _failed, ...texts } of read(id, someLines).events) {
        for (const text of Object.values(texts)) expect(text ?? "").toBeString();
        for (const count of Object.values(usage ?? {})) expect(count).toBeGreaterThanOrEqual(0);
      }
    });
    fc.assert(property, { seed: 20261225, numRuns: 500 });
  });
});

test.each(["claude-code", "codex", "opencode", "pi"])("%s's usage counts cached tokens apart from input", (id) => {
  const usage = { inputTokens: 10, outputTokens: 3, cacheReadInputTokens: 5, totalTokens: 18 };
  expect(read(id, RUNS[id]).all("usage")).toMatchObject([{ usage }]);
});

describe("claude-code", () => {
  test("an API error is a failure, though its subtype is success, and is not an answer", () => {
    const notice = {
      type: "assistant",
      message: { model: "<synthetic>", content: [{ type: "text", text: "API Error" }] },
    };
    const { all, text } = read("claude-code", [notice, claude.result({ is_error: true, result: "API Error" })]);
    expect(text).toBe("");
    expect(all("end")).toEqual([{ type: "end", error: "API Error" }]);
  });

  test("text that was not streamed is reported, but not a sub-agent's", () => {
    const lines = [{ ...claude.says("m1", "Aside"), parent_tool_use_id: "t1" }, claude.says("m2", "Done")];
    expect(read("claude-code", lines).text).toBe("Done");
  });

  test("after a background sub-agent, the last result is the verdict", () => {
    const lines = [claude.init, claude.init, claude.result({ result: "Waiting" }), claude.result({ result: "Done" })];
    expect(read("claude-code", lines).all("end")).toEqual([{ type: "end", answer: "Done" }]);
  });

  test("denied tools are named", () => {
    const lines = [claude.result({ permission_denials: [{ tool_name: "Bash" }] })];
    expect(read("claude-code", lines).all("denied")).toEqual([{ type: "denied", tool: "Bash" }]);
  });
});

test("codex's retries are warnings, and its failure gives the provider's words", () => {
  const lines = [
    { type: "error", message: "Reconnecting... 1/5" },
    { type: "turn.failed", error: { message: '{"error":{"message":"Bad request"}}' } },
  ];
  expect(read("codex", lines).events).toEqual([
    { type: "warning", message: "Reconnecting... 1/5" },
    { type: "end", error: "Bad request" },
  ]);
});

test("opencode's error is a failure unless a later step finishes", () => {
  const error = { type: "error", error: { name: "APIError", data: { message: "Too long" } } };
  expect(read("opencode", [...RUNS.opencode, error]).all("end")).toEqual([{ type: "end", error: "Too long" }]);
  const recovered = read("opencode", [error, ...RUNS.opencode]);
  expect(recovered.all("warning")).toEqual([{ type: "warning", message: "Too long" }]);
  expect(recovered.all("end")).toEqual([{ type: "end" }]);
});

test("pi fails by its last message, though it exits 0", () => {
  const error = piMessage({ stopReason: "error", errorMessage: "500" });
  expect(read("pi", [error, { type: "agent_settled" }]).all("end")).toEqual([{ type: "end", error: "500" }]);
  expect(read("pi", [error, ...RUNS.pi]).all("end")).toEqual([{ type: "end" }]);
});
