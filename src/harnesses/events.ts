// Events that several readers build from an agent's fields.
import { fieldsOf, textOf } from "./fields.ts";
import type { AgentEvent } from "./harness.ts";

export function sessionEvents(value: unknown): AgentEvent[] {
  const id = textOf(value);
  return id ? [{ type: "session", id }] : [];
}

export function textEvents(value: unknown): AgentEvent[] {
  const delta = textOf(value);
  return delta ? [{ type: "text", delta }] : [];
}

export const wholeMessageEvents = (value: unknown): AgentEvent[] => [...textEvents(value), { type: "message-end" }];

/** Some agents quote the provider's whole JSON error. */
function withoutErrorJson(text: string): string {
  const start = Math.max(0, text.indexOf("{"));
  try {
    const message = textOf(fieldsOf(fieldsOf(JSON.parse(text.slice(start))).error).message);
    return message ? text.slice(0, start) + message : text;
  } catch {
    return text;
  }
}

/** An empty `error` would read as success, so there is always some text. */
export const failure = (message: unknown): AgentEvent => ({
  type: "end",
  error: withoutErrorJson(textOf(message)) || "The agent failed and gave no reason",
});
