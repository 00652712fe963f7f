import type { Usage } from "../../../src/api/usage.ts";

// biome-ignore lint/suspicious/noExplicitAny: tests reach freely into what an agent sent
export type Json = any;

/** One step of the history: a user's message, as its text blocks, or a tool's result. */
export type Entry = { user: string[] } | { toolResult: string };

export interface Conversation {
  system: string;
  entries: Entry[];
  tools: string[];
}

export interface ToolCall {
  id: string;
  name: string;
  /** A string is the input of a free-form tool. */
  input: unknown;
}

export interface Answer {
  id: string;
  model: string;
  text?: string;
  call?: ToolCall;
  usage: Usage;
}

/** One model API: how it words a request, an answer and an error. */
export interface Dialect {
  parse(body: Json): Conversation;
  whole(answer: Answer): Json;
  /** Server-sent events. `usage` is what they report, which may be nothing. */
  stream(answer: Answer, body: Json): { frames: string[]; usage?: Usage };
  /** What a stream has reported by the time its content begins. */
  openingUsage?(usage: Usage): Usage;
  error(status: number, message: string): Json;
}

export const dataFrame = (data: Json) => `data: ${JSON.stringify(data)}\n\n`;
export const namedFrame = (data: Json) => `event: ${data.type}\n${dataFrame(data)}`;

/** Every API gives content as a string or as a list of blocks. */
export function textsOf(content: Json): string[] {
  if (typeof content === "string") return [content];
  return (content ?? []).map((block: Json) => block.text).filter((text: unknown) => typeof text === "string");
}

/** Splits text into up to three deltas, never inside a character. */
export function deltasOf(text: string): string[] {
  const characters = [...text];
  const size = Math.ceil(characters.length / 3);
  return [0, 1, 2].map((part) => characters.slice(part * size, (part + 1) * size).join("")).filter(Boolean);
}
