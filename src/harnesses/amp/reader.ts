import { reader as claudeReader, usageFrom } from "../claude-code/reader.ts";
import { fieldsOf } from "../fields.ts";
import type { AgentEvent, TurnReader } from "../harness.ts";

/** Its lines are claude-code's, except that usage is counted by the message and a failure's reason is in `error`. */
export function reader(): TurnReader {
  const inner = claudeReader();
  return {
    ...inner,
    read(message) {
      const line = fieldsOf(message);
      const events = inner.read({ ...line, result: line.result ?? line.error }).filter(({ type }) => type !== "usage");
      if (line.type !== "assistant") return events;
      const usage: AgentEvent = { type: "usage", usage: usageFrom(fieldsOf(fieldsOf(line.message).usage)) };
      return [...events, usage];
    },
  };
}
