// An ACP agent's `session/update`s, as our events.
import { type Fields, fieldsOf } from "../../base/fields.ts";
import { textEvents } from "../events.ts";
import { contentText, listOf, textOf } from "../fields.ts";
import type { AgentEvent } from "../harness.ts";

export function updateReader(notice?: RegExp): (update: Fields) => AgentEvent[] {
  const tools = new Map<string, { name: string; started: boolean; output: string }>();

  /** A call may be announced under its tool's name while its input is still streaming, and be retitled later. */
  function toolEvents(update: Fields): AgentEvent[] {
    const id = textOf(update.toolCallId);
    const tool = tools.get(id) ?? { name: textOf(update.title), started: false, output: "" };
    tools.set(id, tool);
    const events: AgentEvent[] = [];
    const isOver = update.status === "completed" || update.status === "failed";
    const { rawInput, rawOutput } = update;
    const isUnderWay = update.sessionUpdate === "tool_call" && update.status !== "pending";
    const hasInput = rawInput === undefined ? isUnderWay : !Bun.deepEquals(rawInput, {});
    if (!tool.started && (isOver || hasInput)) {
      tool.started = true;
      events.push({ type: "tool-start", id, name: tool.name, input: rawInput });
    }
    const shown = contentText(listOf(update.content).map(({ content }) => content));
    tool.output = shown || textOf(rawOutput) || (rawOutput ? JSON.stringify(rawOutput) : tool.output);
    if (!isOver) return events;
    tools.delete(id);
    return [...events, { type: "tool-end", id, output: tool.output, failed: update.status === "failed" }];
  }

  let hasSpoken = false;
  return (update) => {
    if (update.sessionUpdate === "tool_call") hasSpoken = false;
    if (update.sessionUpdate === "tool_call" || update.sessionUpdate === "tool_call_update") return toolEvents(update);
    if (update.sessionUpdate !== "agent_message_chunk") return [];
    // hermes parts its messages with blank lines.
    const text = textOf(fieldsOf(update.content).text).replace(hasSpoken ? /^/ : /^\n+/, "");
    if (notice?.test(text)) return [{ type: "warning", message: text }];
    hasSpoken ||= text !== "";
    return textEvents(text);
  };
}
