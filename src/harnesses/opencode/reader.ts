import { usageOf } from "../../api/usage.ts";
import { type Fields, fieldsOf } from "../../base/fields.ts";
import { failure, sessionEvents, wholeMessageEvents } from "../events.ts";
import { countOf, textOf } from "../fields.ts";
import type { AgentEvent, TurnReader } from "../harness.ts";

/** A tool is reported once, when it is over. */
function toolEvents(part: Fields): AgentEvent[] {
  const id = textOf(part.callID);
  const state = fieldsOf(part.state);
  const failed = state.status === "error" || countOf(fieldsOf(state.metadata).exit) !== 0;
  return [
    { type: "tool-start", id, name: textOf(part.tool), input: state.input },
    { type: "tool-end", id, output: textOf(state.output) || textOf(state.error), failed },
  ];
}

/** The output count leaves out reasoning. */
function usageEvent(tokens: Fields): AgentEvent {
  const cache = fieldsOf(tokens.cache);
  const usage = usageOf({
    inputTokens: countOf(tokens.input),
    outputTokens: countOf(tokens.output) + countOf(tokens.reasoning),
    reasoningTokens: countOf(tokens.reasoning),
    cacheReadInputTokens: countOf(cache.read),
    cacheCreationInputTokens: countOf(cache.write),
  });
  return { type: "usage", usage };
}

/** There is no closing message, and an error may be recovered from, so the verdict waits for the exit. */
export function reader(): TurnReader {
  let sessionSeen = false;
  let lastError: string | undefined;
  let stepFinished = false;

  function lineEvents(line: Fields): AgentEvent[] {
    const part = fieldsOf(line.part);
    switch (line.type) {
      case "step_start":
        stepFinished = false;
        return [];
      case "text":
        return wholeMessageEvents(part.text);
      case "tool_use":
        return toolEvents(part);
      case "step_finish": {
        const recovered: AgentEvent[] = lastError ? [{ type: "warning", message: lastError }] : [];
        lastError = undefined;
        stepFinished = true;
        return [...recovered, usageEvent(fieldsOf(part.tokens))];
      }
      case "error": {
        const { name, data } = fieldsOf(line.error);
        lastError = textOf(fieldsOf(data).message) || textOf(name);
        return [];
      }
      default:
        return [];
    }
  }

  return {
    read(message) {
      const line = fieldsOf(message);
      const session = sessionSeen ? [] : sessionEvents(line.sessionID);
      sessionSeen ||= session.length > 0;
      return [...session, ...lineEvents(line)];
    },
    exited(exitCode) {
      if (lastError !== undefined) return [failure(lastError)];
      return exitCode === 0 && stepFinished ? [{ type: "end" }] : [];
    },
  };
}
