import { usageOf } from "../../../src/api/usage.ts";
import { type Answer, type Dialect, deltasOf, type Entry, type Json, namedFrame, textsOf } from "./dialect.ts";

const ERROR_TYPES: Record<number, string> = {
  400: "invalid_request_error",
  401: "authentication_error",
  402: "billing_error",
  403: "permission_error",
  404: "not_found_error",
  429: "rate_limit_error",
  529: "overloaded_error",
};

function entriesOf({ role, content }: Json): Entry[] {
  if (role !== "user") return [];
  const results = Array.isArray(content) ? content.filter((block) => block.type === "tool_result") : [];
  return [...results.map((block) => ({ toolResult: textsOf(block.content).join("\n") })), { user: textsOf(content) }];
}

function whole({ id, model, text, call, usage }: Answer): Json {
  return {
    id: `msg_${id}`,
    type: "message",
    role: "assistant",
    model,
    content: [
      ...(text === undefined ? [] : [{ type: "text", text }]),
      ...(call ? [{ type: "tool_use", ...call }] : []),
    ],
    stop_reason: call ? "tool_use" : "end_turn",
    stop_sequence: null,
    usage: {
      input_tokens: usage.inputTokens,
      output_tokens: usage.outputTokens,
      cache_read_input_tokens: usage.cacheReadInputTokens,
      cache_creation_input_tokens: usage.cacheCreationInputTokens,
    },
  };
}

function blockEvents(block: Json, index: number): Json[] {
  const isText = block.type === "text";
  const deltas = isText
    ? deltasOf(block.text).map((text) => ({ type: "text_delta", text }))
    : deltasOf(JSON.stringify(block.input)).map((partial_json) => ({ type: "input_json_delta", partial_json }));
  return [
    { type: "content_block_start", index, content_block: { ...block, ...(isText ? { text: "" } : { input: {} }) } },
    ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
    { type: "content_block_stop", index },
  ];
}

const openingUsage: NonNullable<Dialect["openingUsage"]> = (usage) =>
  usageOf({ ...usage, outputTokens: Math.min(1, usage.outputTokens), reasoningTokens: 0 });

/** Anthropic Messages. Its input count leaves out cached tokens, and the closing output count replaces the opening one. */
export const messages: Dialect = {
  parse: (body) => ({
    system: [
      body.system,
      ...body.messages.filter(({ role }: Json) => role === "system").map(({ content }: Json) => content),
    ]
      .flatMap(textsOf)
      .join("\n"),
    entries: body.messages.flatMap(entriesOf),
    tools: (body.tools ?? []).map((tool: Json) => tool.name),
  }),
  whole,
  openingUsage,
  stream(answer) {
    const { content, stop_reason, usage } = whole(answer);
    const opening = whole({ ...answer, usage: openingUsage(answer.usage) });
    const events = [
      { type: "message_start", message: { ...opening, content: [], stop_reason: null } },
      ...content.flatMap(blockEvents),
      {
        type: "message_delta",
        delta: { stop_reason, stop_sequence: null },
        usage: { output_tokens: usage.output_tokens },
      },
      { type: "message_stop" },
    ];
    return { frames: events.map(namedFrame), usage: answer.usage };
  },
  error: (status, message) => ({ type: "error", error: { type: ERROR_TYPES[status] ?? "api_error", message } }),
};
