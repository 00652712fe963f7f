import { type Fields, fieldsOf } from "../../base/fields.ts";
import { failure, sessionEvents, textEvents } from "../events.ts";
import { countOf, textOf, usageIn } from "../fields.ts";
import type { AgentEvent, TurnReader } from "../harness.ts";

function resultEvents({ tokens, session_id, exit_code, error, text }: Fields): AgentEvent[] {
  const usage = usageIn(tokens, ["input", "output", "cache_read", "cache_write"]);
  const failed = Boolean(error) || countOf(exit_code) !== 0;
  const end: AgentEvent = failed ? failure(error || text) : { type: "end", answer: textOf(text) || undefined };
  return [...sessionEvents(session_id), { type: "usage", usage }, end];
}

export function reader(): TurnReader {
  /** A result names only its tool, so it belongs to the oldest open call of that tool. */
  const open: { id: string; name: string }[] = [];
  let calls = 0;
  return {
    read(message) {
      const line = fieldsOf(message);
      const name = textOf(line.name);
      switch (line.type) {
        case "system":
          return line.subtype === "init" ? sessionEvents(line.session_id) : [];
        case "text":
          return textEvents(line.text);
        case "tool_use": {
          const id = textOf(line.tool_call_id) || `call-${++calls}`;
          open.push({ id, name });
          return [{ type: "tool-start", id, name, input: line.input }];
        }
        case "tool_result": {
          const index = open.findIndex((call) =>
            line.tool_call_id ? call.id === line.tool_call_id : call.name === name,
          );
          const [ended] = index < 0 ? [] : open.splice(index, 1);
          const failed = line.is_error === true;
          return ended ? [{ type: "tool-end", id: ended.id, output: textOf(line.output), failed }] : [];
        }
        case "result":
          return resultEvents(line);
        default:
          return [];
      }
    },
  };
}
