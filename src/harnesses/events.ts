// Events that several readers build from an agent's fields, and the questions that they may hold.

import type { Question } from "../api/prompt.ts";
import { fieldsOf } from "../base/fields.ts";
import { listOf, parseFields, textOf } from "./fields.ts";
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
  const message = textOf(fieldsOf(parseFields(text.slice(start)).error).message);
  return message ? text.slice(0, start) + message : text;
}

/** An empty `error` would read as success, so there is always some text. */
export const failure = (message: unknown): AgentEvent => ({
  type: "end",
  error: withoutErrorJson(textOf(message)) || "The agent failed and gave no reason",
});

/** The tools by which agents ask the user and wait. They all take the same input. */
const QUESTION_TOOLS = ["AskUserQuestion", "question"];
const MAX_CHARACTERS = 4000;

/** What the agent asks the user, if this event is a call to do so. */
export function questionIn(event: AgentEvent): Question | undefined {
  if (event.type !== "tool-start" || !QUESTION_TOOLS.includes(event.name)) return undefined;
  const questions = listOf(fieldsOf(event.input).questions)
    .map(({ question, options }) => ({
      question: textOf(question).slice(0, MAX_CHARACTERS),
      options: listOf(options).map(({ label }) => textOf(label).slice(0, MAX_CHARACTERS)),
    }))
    .filter(({ question }) => question !== "");
  if (questions.length === 0) return undefined;
  const lines = questions.map(({ question, options }) =>
    options.length > 0 ? `${question} (${options.join(" / ")})` : question,
  );
  return { id: event.id, kind: "question", title: lines.join("\n"), answerSpec: { questions } };
}
