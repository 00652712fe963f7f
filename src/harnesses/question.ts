import type { Question } from "../api/prompt.ts";
import { fieldsOf, listOf, textOf } from "./fields.ts";
import type { AgentEvent } from "./harness.ts";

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
