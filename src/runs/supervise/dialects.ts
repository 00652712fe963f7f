// The supervisor's conversation in each model API.

import * as v from "valibot";
import type { Step, ToolCall } from "../../api/supervisor-log.ts";
import { fieldsOf } from "../../base/fields.ts";
import type { ModelApi } from "../../base/names.ts";
import { tryRead } from "../../base/try-read.ts";
import { validate } from "../../base/validate.ts";
import { listOf } from "../../harnesses/fields.ts";
import { traitsOf } from "../../harnesses/models.ts";
import { toolSpecs } from "./tools.ts";

/** Small, since each call reserves all of it. */
const OUTPUT_TOKENS = 4096;
const NUDGE = "Go on by calling a tool. Finish with submit_result or stop.";

type Reply = Omit<Step, "results">;

export interface Dialect {
  path: string;
  headers?: Record<string, string>;
  request(system: string, task: string, steps: Step[], model: string): object;
  reply(body: unknown): Reply;
}

const user = (content: unknown): object => ({ role: "user", content });
const read = <Schema extends v.GenericSchema>(schema: Schema, body: unknown): v.InferOutput<Schema> =>
  validate(schema, body, "PROVIDER_UNAVAILABLE", "The supervisor's model gave an answer that cannot be read");

/** `withCalls` renders a step that called tools, with their results. */
const history = (task: string, steps: Step[], withCalls: (step: Step) => object[]): object[] => [
  user(task),
  ...steps.flatMap((step) =>
    step.calls.length > 0 ? withCalls(step) : [{ role: "assistant", content: step.text.trim() || "…" }, user(NUDGE)],
  ),
];

const Field = v.nullish(v.string(), "");
const Block = v.object({ type: Field, text: Field, id: Field, name: Field, input: v.optional(v.unknown()) });
const Call = v.object({ name: Field, arguments: Field });
const ChatCall = v.object({ id: Field, function: Call });
const ChatMessage = v.object({ content: Field, tool_calls: v.nullish(v.array(ChatCall), []) });
const Item = v.object({ ...Call.entries, type: Field, call_id: Field, content: v.nullish(v.array(Block), []) });
const textOf = (blocks: { text: string }[]): string => blocks.map(({ text }) => text).join("");

/** Both of OpenAI's APIs give a call's input as text. */
type Call = v.InferOutput<typeof Call>;
const writeCall = ({ name, input }: ToolCall): Call => ({ name, arguments: JSON.stringify(input ?? {}) });
const readCall = (id: string, call: Call): ToolCall => ({
  id,
  name: call.name,
  input: tryRead(() => JSON.parse(call.arguments || "{}")),
});

const partsOf = (body: unknown, field: string): object[] => listOf(fieldsOf(body)[field]);

export const DIALECTS: Partial<Record<ModelApi, Dialect>> = {
  messages: {
    path: "/v1/messages",
    headers: { "anthropic-version": "2023-06-01" },
    request: (system, task, steps) => ({
      system,
      max_tokens: OUTPUT_TOKENS,
      tools: toolSpecs().map(({ parameters, ...tool }) => ({ ...tool, input_schema: parameters })),
      messages: history(task, steps, ({ calls, results, received }) => [
        {
          role: "assistant",
          content: received ?? calls.map((call) => ({ type: "tool_use", ...call, input: call.input ?? {} })),
        },
        user(calls.map(({ id }, index) => ({ type: "tool_result", tool_use_id: id, content: results[index] }))),
      ]),
    }),
    reply(body) {
      const { content } = read(v.object({ content: v.array(Block) }), body);
      const calls = content
        .filter(({ type }) => type === "tool_use")
        .map(({ id, name, input }) => ({ id, name, input }));
      return { text: textOf(content), calls, received: partsOf(body, "content") };
    },
  },
  chat: {
    path: "/v1/chat/completions",
    request: (system, task, steps, model) => ({
      // OpenAI's reasoning models refuse `max_tokens`.
      [traitsOf(model).openAiReasoning ? "max_completion_tokens" : "max_tokens"]: OUTPUT_TOKENS,
      tools: toolSpecs().map((tool) => ({ type: "function", function: tool })),
      messages: [
        { role: "system", content: system },
        ...history(task, steps, ({ calls, results, received }) => [
          received?.[0] ?? {
            role: "assistant",
            content: null,
            tool_calls: calls.map((call) => ({ id: call.id, type: "function", function: writeCall(call) })),
          },
          ...calls.map(({ id }, index) => ({ role: "tool", tool_call_id: id, content: results[index] })),
        ]),
      ],
    }),
    reply(body) {
      const [{ message }] = read(v.object({ choices: v.tuple([v.object({ message: ChatMessage })]) }), body).choices;
      return {
        text: message.content,
        calls: message.tool_calls.map((call) => readCall(call.id, call.function)),
        received: [fieldsOf(fieldsOf(partsOf(body, "choices")[0]).message)],
      };
    },
  },
  responses: {
    path: "/v1/responses",
    request: (instructions, task, steps, model) => ({
      instructions,
      store: false,
      ...(traitsOf(model).openAiReasoning && { include: ["reasoning.encrypted_content"] }),
      max_output_tokens: OUTPUT_TOKENS,
      tools: toolSpecs().map((tool) => ({ type: "function", strict: false, ...tool })),
      input: history(task, steps, ({ calls, results, received }) => [
        ...(received ?? calls.map((call) => ({ type: "function_call", call_id: call.id, ...writeCall(call) }))),
        ...calls.map(({ id }, index) => ({ type: "function_call_output", call_id: id, output: results[index] })),
      ]),
    }),
    reply(body) {
      const { output } = read(v.object({ output: v.array(Item) }), body);
      const calls = output.filter(({ type }) => type === "function_call").map((call) => readCall(call.call_id, call));
      return { text: textOf(output.flatMap(({ content }) => content)), calls, received: partsOf(body, "output") };
    },
  },
};
