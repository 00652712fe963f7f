import { type Usage, usageOf } from "../../api/usage.ts";
import { type Fields, fieldsOf } from "../../base/fields.ts";
import { failure, sessionEvents, wholeMessageEvents } from "../events.ts";
import { contentText, countOf, textOf } from "../fields.ts";
import type { AgentEvent, TurnReader, TurnSetup } from "../harness.ts";

function toolOf(item: Fields): { name: string; input: unknown; output: string } | undefined {
  switch (item.type) {
    case "command_execution":
      return { name: "shell", input: { command: item.command }, output: textOf(item.aggregated_output) };
    case "file_change":
      return { name: "apply_patch", input: { changes: item.changes }, output: "" };
    case "web_search":
      return { name: "web_search", input: { query: item.query }, output: "" };
    case "collab_tool_call":
      return { name: textOf(item.tool), input: { prompt: item.prompt }, output: "" };
    case "mcp_tool_call": {
      const output = textOf(fieldsOf(item.error).message) || contentText(fieldsOf(item.result).content);
      return { name: `mcp__${textOf(item.server)}__${textOf(item.tool)}`, input: item.arguments, output };
    }
    default:
      return undefined;
  }
}

/** The input count includes cached tokens. */
function usageFrom(counts: Fields): Usage {
  const cacheReadInputTokens = countOf(counts.cached_input_tokens);
  const cacheCreationInputTokens = countOf(counts.cache_write_input_tokens);
  return usageOf({
    inputTokens: countOf(counts.input_tokens) - cacheReadInputTokens - cacheCreationInputTokens,
    outputTokens: countOf(counts.output_tokens),
    reasoningTokens: countOf(counts.reasoning_output_tokens),
    cacheReadInputTokens,
    cacheCreationInputTokens,
  });
}

/** Said of every model outside its own catalogue, which works all the same, and of a flag that we pass. */
const HARMLESS = /^Model metadata for .* not found|^`--dangerously-bypass-hook-trust` is enabled/;

function warningEvents(value: unknown): AgentEvent[] {
  const message = textOf(value);
  return message && !HARMLESS.test(message) ? [{ type: "warning", message }] : [];
}

export function reader({ resume }: TurnSetup): TurnReader {
  const started = new Set<string>();

  function itemEvents(item: Fields, completed: boolean): AgentEvent[] {
    if (completed && item.type === "agent_message") return wholeMessageEvents(item.text);
    if (completed && item.type === "error") return warningEvents(item.message);
    const tool = toolOf(item);
    if (!tool) return [];
    const id = textOf(item.id);
    const { name, input, output } = tool;
    // Some tools are reported only once they are over.
    const start: AgentEvent[] = started.has(id) ? [] : [{ type: "tool-start", id, name, input }];
    started.add(id);
    const failed = item.status === "failed" || item.status === "declined";
    return completed ? [...start, { type: "tool-end", id, output, failed }] : start;
  }

  return {
    read(message) {
      const line = fieldsOf(message);
      switch (line.type) {
        case "thread.started":
          return sessionEvents(line.thread_id);
        case "item.started":
        case "item.completed":
          return itemEvents(fieldsOf(line.item), line.type === "item.completed");
        case "error":
          // Any other error is fatal, and `turn.failed` repeats it.
          return textOf(line.message).startsWith("Reconnecting") ? warningEvents(line.message) : [];
        case "turn.failed":
          return [failure(fieldsOf(line.error).message)];
        case "turn.completed":
          // A resumed thread's count includes its earlier turns, so it says nothing sure about this one.
          if (resume) return [{ type: "end" }];
          return [{ type: "usage", usage: usageFrom(fieldsOf(line.usage)) }, { type: "end" }];
        default:
          return [];
      }
    },
  };
}
