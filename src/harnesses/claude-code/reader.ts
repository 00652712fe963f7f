import type { Usage } from "../../api/usage.ts";
import { type Fields, fieldsOf } from "../../base/fields.ts";
import { failure, sessionEvents, textEvents, wholeMessageEvents } from "../events.ts";
import { contentText, listOf, textOf, usageIn } from "../fields.ts";
import type { AgentEvent, TurnReader } from "../harness.ts";

function toolEndEvents(block: Fields): AgentEvent[] {
  if (block.type !== "tool_result") return [];
  const output = contentText(block.content);
  return [{ type: "tool-end", id: textOf(block.tool_use_id), output, failed: block.is_error === true }];
}

export const usageFrom = (counts: unknown): Usage =>
  usageIn(counts, ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"]);

function tallyEvents(line: Fields): AgentEvent[] {
  const denials = listOf(line.permission_denials).map(
    ({ tool_name }): AgentEvent => ({ type: "denied", tool: textOf(tool_name) }),
  );
  return [{ type: "usage", usage: usageFrom(line.usage) }, ...denials];
}

function verdict({ is_error, subtype, result, errors }: Fields): AgentEvent {
  // An API error comes with the subtype "success".
  if (is_error !== true && !textOf(subtype).startsWith("error"))
    return { type: "end", answer: textOf(result) || undefined };
  return failure(textOf(result) || (Array.isArray(errors) && errors.map(textOf).join("; ")) || subtype);
}

export function reader(): TurnReader {
  let streamedId: unknown;
  // Each report from a background sub-agent starts another round, with an `init` and a result of its own.
  let openRounds = 0;
  let lastResult: Fields | undefined;

  function systemEvents(line: Fields): AgentEvent[] {
    if (line.subtype === "init") return openRounds++ === 0 ? sessionEvents(line.session_id) : [];
    if (line.subtype !== "api_retry") return [];
    return [{ type: "message-end" }, { type: "warning", message: `Retrying a model call: ${textOf(line.error)}` }];
  }

  function streamEvents(event: Fields): AgentEvent[] {
    if (event.type === "message_start") streamedId = fieldsOf(event.message).id;
    if (event.type === "message_stop") return [{ type: "message-end" }];
    return event.type === "content_block_delta" ? textEvents(fieldsOf(event.delta).text) : [];
  }

  function assistantEvents(message: Fields): AgentEvent[] {
    // Streamed text is repeated here, and a synthetic message is an error that the result repeats.
    const isNewText = (!streamedId || message.id !== streamedId) && message.model !== "<synthetic>";
    return listOf(message.content).flatMap((block): AgentEvent[] => {
      if (block.type === "text" && isNewText) return [{ type: "message-end" }, ...wholeMessageEvents(block.text)];
      if (block.type !== "tool_use") return [];
      return [{ type: "tool-start", id: textOf(block.id), name: textOf(block.name), input: block.input }];
    });
  }

  return {
    read(message) {
      const line = fieldsOf(message);
      const isSubAgent = Boolean(line.parent_tool_use_id);
      if (isSubAgent) return [];
      switch (line.type) {
        case "system":
          return systemEvents(line);
        case "stream_event":
          return streamEvents(fieldsOf(line.event));
        case "assistant":
          return assistantEvents(fieldsOf(line.message));
        case "user":
          return listOf(fieldsOf(line.message).content).flatMap(toolEndEvents);
        case "result":
          lastResult = line;
          return --openRounds > 0 ? tallyEvents(line) : [...tallyEvents(line), verdict(line)];
        default:
          return [];
      }
    },
    exited: (exitCode) => (exitCode === 0 && lastResult ? [verdict(lastResult)] : []),
  };
}
