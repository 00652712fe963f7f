import {
  type Answer,
  type Dialect,
  deltasOf,
  type Entry,
  type Json,
  namedFrame,
  type ToolCall,
  textsOf,
} from "./dialect.ts";
import { openAiError, openAiUsage, systemTextsOf } from "./openai.ts";

function entriesOf(item: Json): Entry[] {
  if (item.type?.endsWith("_call_output")) return [{ toolResult: textsOf(item.output).join("\n") }];
  return item.role === "user" ? [{ user: textsOf(item.content) }] : [];
}

const toolNames = (tools: Json[] = []): string[] =>
  tools.flatMap((tool) => (tool.type === "namespace" ? toolNames(tool.tools) : [tool.name ?? tool.type]));

/** A tool in a namespace is scripted as `namespace.name`. */
function callItem({ id, name: path, input }: ToolCall): Json {
  const [name, namespace] = path.split(".").reverse();
  const item = { call_id: id, name, namespace, status: "completed" };
  return typeof input === "string"
    ? { ...item, type: "custom_tool_call", id: `ctc_${id}`, input }
    : { ...item, type: "function_call", id: `fc_${id}`, arguments: JSON.stringify(input) };
}

function whole({ id, model, text, call, usage }: Answer): Json {
  const content = [{ type: "output_text", text, annotations: [] }];
  const message = { type: "message", id: `msg_${id}`, role: "assistant", status: "completed", content };
  return {
    id: `resp_${id}`,
    object: "response",
    created_at: 1,
    status: "completed",
    model,
    output: [...(text === undefined ? [] : [message]), ...(call ? [callItem(call)] : [])],
    usage: openAiUsage(usage, "input", "output"),
  };
}

/** The item as it is first announced, and the events that fill it. */
function filling(item: Json): { empty: Json; events: Json[] } {
  if (item.type === "message") {
    const [part] = item.content;
    const events = [
      { type: "response.content_part.added", part: { ...part, text: "" } },
      ...deltasOf(part.text).map((delta) => ({ type: "response.output_text.delta", delta })),
      { type: "response.output_text.done", text: part.text },
      { type: "response.content_part.done", part },
    ];
    return { empty: { content: [] }, events: events.map((event) => ({ ...event, content_index: 0 })) };
  }
  const field = item.type === "function_call" ? "arguments" : "input";
  const events = [
    ...deltasOf(item[field]).map((delta) => ({ type: `response.${item.type}_${field}.delta`, delta })),
    { type: `response.${item.type}_${field}.done`, [field]: item[field] },
  ];
  return { empty: { [field]: "" }, events };
}

function itemEvents(item: Json, output_index: number): Json[] {
  const { empty, events } = filling(item);
  return [
    { type: "response.output_item.added", output_index, item: { ...item, ...empty, status: "in_progress" } },
    ...events.map((event) => ({ ...event, output_index, item_id: item.id })),
    { type: "response.output_item.done", output_index, item },
  ];
}

/** OpenAI Responses. For its newer models, codex lists tools in an `additional_tools` item instead of `tools`. */
export const responses: Dialect = {
  parse(body) {
    const items: Json[] = typeof body.input === "string" ? [{ role: "user", content: body.input }] : body.input;
    const toolLists = [body, ...items.filter((item) => item.type === "additional_tools")];
    return {
      system: [...textsOf(body.instructions), ...systemTextsOf(items)].join("\n"),
      entries: items.flatMap(entriesOf),
      tools: toolLists.flatMap(({ tools }) => toolNames(tools)),
    };
  },
  whole,
  stream(answer) {
    const response = whole(answer);
    const events = [
      { type: "response.created", response: { ...response, status: "in_progress", output: [], usage: null } },
      ...response.output.flatMap(itemEvents),
      { type: "response.completed", response },
    ];
    const frames = events.map((event, sequence_number) => namedFrame({ ...event, sequence_number }));
    return { frames, usage: answer.usage };
  },
  error: openAiError,
};
