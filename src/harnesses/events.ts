// Events that several readers build from an agent's fields.
import { textOf } from "./fields.ts";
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

/** An empty `error` would read as success, so there is always some text. */
export const failure = (message: unknown): AgentEvent => ({
  type: "end",
  error: textOf(message) || "The agent failed and gave no reason",
});
