// An agent's output is untrusted and changes between versions, so these accept any JSON value.

import { type Usage, usageOf } from "../api/usage.ts";
import { type Fields, fieldsOf } from "../base/fields.ts";
import { tryRead } from "../base/try-read.ts";

export const listOf = (value: unknown): Fields[] => (Array.isArray(value) ? value.map(fieldsOf) : []);
export const textOf = (value: unknown): string => (typeof value === "string" ? value : "");
export const countOf = (value: unknown): number => (typeof value === "number" ? value : 0);

/** Anything that is not a JSON object counts as an empty one. */
export const parseFields = (text: string): Fields => fieldsOf(tryRead(() => JSON.parse(text)));

type CountNames = [input: string, output: string, cacheRead: string, cacheWrite: string, reasoning?: string];

/** Token counts, read by an agent's own names for them. */
export function usageIn(counts: unknown, [input, output, cacheRead, cacheWrite, reasoning]: CountNames): Usage {
  const count = (name?: string): number => (name ? countOf(fieldsOf(counts)[name]) : 0);
  const cache = { cacheReadInputTokens: count(cacheRead), cacheCreationInputTokens: count(cacheWrite) };
  return usageOf({
    inputTokens: count(input),
    outputTokens: count(output),
    reasoningTokens: count(reasoning),
    ...cache,
  });
}

/** The text of content that is either a string or a list of blocks. */
export function contentText(content: unknown): string {
  if (typeof content === "string") return content;
  return listOf(content)
    .map((block) => textOf(block.text))
    .filter(Boolean)
    .join("\n");
}
