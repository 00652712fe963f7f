import { type Answer, type Dialect, dataFrame, deltasOf, type Entry, type Json, textsOf } from "./dialect.ts";
import { openAiError, openAiUsage, systemTextsOf } from "./openai.ts";

function entriesOf({ role, content }: Json): Entry[] {
  if (role === "tool") return [{ toolResult: textsOf(content).join("\n") }];
  return role === "user" ? [{ user: textsOf(content) }] : [];
}

function whole({ id, model, text, call, usage }: Answer): Json {
  const tool_calls = call && [
    { id: call.id, type: "function", function: { name: call.name, arguments: JSON.stringify(call.input) } },
  ];
  const message = { role: "assistant", content: text ?? null, tool_calls };
  return {
    id: `chatcmpl-${id}`,
    object: "chat.completion",
    created: 1,
    model,
    choices: [{ index: 0, message, finish_reason: call ? "tool_calls" : "stop" }],
    usage: openAiUsage(usage, "prompt", "completion"),
  };
}

const toolCallDeltas = (call: Json, index: number): Json[] => [
  { tool_calls: [{ ...call, index, function: { name: call.function.name, arguments: "" } }] },
  ...deltasOf(call.function.arguments).map((part) => ({ tool_calls: [{ index, function: { arguments: part } }] })),
];

/** OpenAI Chat Completions. A stream reports usage only when asked to. */
export const chat: Dialect = {
  parse: (body) => ({
    system: systemTextsOf(body.messages).join("\n"),
    entries: body.messages.flatMap(entriesOf),
    tools: (body.tools ?? []).map((tool: Json) => tool.function?.name),
  }),
  whole,
  stream(answer, body) {
    const { choices, usage, ...head } = whole(answer);
    const { message, finish_reason } = choices[0];
    const chunk = (fields: Json) => dataFrame({ ...head, object: "chat.completion.chunk", ...fields });
    const deltas = [
      { role: "assistant" },
      ...deltasOf(message.content ?? "").map((content) => ({ content })),
      ...(message.tool_calls ?? []).flatMap(toolCallDeltas),
    ];
    const reportsUsage = body.stream_options?.include_usage === true;
    const frames = [
      ...deltas.map((delta) => chunk({ choices: [{ index: 0, delta, finish_reason: null }] })),
      chunk({ choices: [{ index: 0, delta: {}, finish_reason }] }),
      ...(reportsUsage ? [chunk({ choices: [], usage })] : []),
      "data: [DONE]\n\n",
    ];
    return { frames, usage: reportsUsage ? answer.usage : undefined };
  },
  error: openAiError,
};
