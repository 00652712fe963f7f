import { type Fields, fieldsOf } from "../../base/fields.ts";
import { failure, sessionEvents, textEvents } from "../events.ts";
import { contentText, textOf, usageIn } from "../fields.ts";
import type { AgentEvent, TurnReader } from "../harness.ts";

const usageEvent = ({ usage }: Fields): AgentEvent => ({
  type: "usage",
  usage: usageIn(usage, ["input", "output", "cacheRead", "cacheWrite", "reasoning"]),
});

/** pi exits 0 whatever happened; only its last message tells. */
function verdict(lastMessage: Fields | undefined): AgentEvent {
  if (!lastMessage) return failure("The agent ended before the model answered");
  const { stopReason, errorMessage } = lastMessage;
  return stopReason === "error" || stopReason === "aborted" ? failure(errorMessage) : { type: "end" };
}

export function reader(): TurnReader {
  let lastMessage: Fields | undefined;
  return {
    read(message) {
      const line = fieldsOf(message);
      switch (line.type) {
        case "session":
          return sessionEvents(line.id);
        case "message_update": {
          const update = fieldsOf(line.assistantMessageEvent);
          return update.type === "text_delta" ? textEvents(update.delta) : [];
        }
        case "message_end":
          if (fieldsOf(line.message).role !== "assistant") return [];
          lastMessage = fieldsOf(line.message);
          return [{ type: "message-end" }, usageEvent(lastMessage)];
        case "tool_execution_start":
          return [{ type: "tool-start", id: textOf(line.toolCallId), name: textOf(line.toolName), input: line.args }];
        case "tool_execution_end": {
          const output = contentText(fieldsOf(line.result).content);
          return [{ type: "tool-end", id: textOf(line.toolCallId), output, failed: line.isError === true }];
        }
        case "auto_retry_start":
          return [{ type: "warning", message: `Retrying a model call: ${textOf(line.errorMessage)}` }];
        // `agent_end` comes after every attempt; this comes once.
        case "agent_settled":
          return [verdict(lastMessage)];
        default:
          return [];
      }
    },
    // Older versions have no `agent_settled`.
    exited: (exitCode) => (exitCode === 0 && lastMessage ? [verdict(lastMessage)] : []),
  };
}
