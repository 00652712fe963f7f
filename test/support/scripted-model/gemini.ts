import { type Answer, type Dialect, dataFrame, deltasOf, type Entry, type Json, textsOf } from "./dialect.ts";

function entriesOf({ role, parts }: Json): Entry[] {
  if (role !== "user") return [];
  const results = parts.flatMap(({ functionResponse }: Json) => functionResponse?.response ?? []);
  const said = results.map((one: Json) => ({ toolResult: one.output ?? one.content ?? JSON.stringify(one) }));
  return [...said, { user: textsOf(parts) }];
}

function chunk({ id, model, usage }: Answer, parts: Json[], isLast: boolean): Json {
  const promptTokenCount = usage.totalTokens - usage.outputTokens;
  const counts = {
    cachedContentTokenCount: usage.cacheReadInputTokens,
    candidatesTokenCount: usage.outputTokens - usage.reasoningTokens,
    thoughtsTokenCount: usage.reasoningTokens,
    totalTokenCount: usage.totalTokens,
  };
  return {
    candidates: [{ content: { role: "model", parts }, index: 0, ...(isLast && { finishReason: "STOP" }) }],
    usageMetadata: { promptTokenCount, totalTokenCount: promptTokenCount, ...(isLast && counts) },
    modelVersion: model,
    responseId: id,
  };
}

const callParts = ({ call }: Answer) =>
  call ? [{ functionCall: { name: call.name, args: call.input }, thoughtSignature: btoa(call.id) }] : [];

/** Gemini. Every chunk has the count so far, and the last has all of it. */
export const gemini: Dialect = {
  parse: (body) => ({
    system: textsOf(body.systemInstruction?.parts).join("\n"),
    entries: body.contents.flatMap(entriesOf),
    tools: (body.tools ?? []).flatMap((tool: Json) => tool.functionDeclarations ?? []).map(({ name }: Json) => name),
  }),
  whole: (answer) => chunk(answer, [...(answer.text ? [{ text: answer.text }] : []), ...callParts(answer)], true),
  stream(answer) {
    const parts = [...deltasOf(answer.text ?? "").map((text) => ({ text })), ...callParts(answer)];
    const frames = parts.map((part, at) => dataFrame(chunk(answer, [part], at === parts.length - 1)));
    return { frames, usage: answer.usage };
  },
  error: (code, message) => ({ error: { code, message, status: code === 429 ? "RESOURCE_EXHAUSTED" : "INTERNAL" } }),
};
