// The client's side of one prompt over the Agent Client Protocol: JSON-RPC, a message a line.

import { type Fields, fieldsOf } from "../base/fields.ts";
import { failure, sessionEvents, textEvents } from "./events.ts";
import { contentText, listOf, textOf } from "./fields.ts";
import type { AgentEvent, TurnReader } from "./harness.ts";

export interface AcpTurn {
  /** Blocks of text. */
  prompt: string[];
  workspace: string;
  resume?: string;
  /** The agent's mode for running with nobody there. */
  mode: string;
}

const METHOD_NOT_FOUND = -32601;

const rpcLine = (message: Fields): string => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`;
/** No method is called twice, so its name serves as the request's id. */
const requestLine = (method: string, params: Fields): string => rpcLine({ id: method, method, params });
const request = (method: string, params: Fields): AgentEvent => ({ type: "reply", text: requestLine(method, params) });

/** Offers no capabilities, so the agent uses its own files and shell. */
export const ACP_OPENING: string = requestLine("initialize", { protocolVersion: 1, clientCapabilities: {} });

/** The sandbox is the boundary, so every permission is granted. */
function answerRequest({ id, method, params }: Fields): AgentEvent {
  if (method !== "session/request_permission") {
    return { type: "reply", text: rpcLine({ id, error: { code: METHOD_NOT_FOUND, message: "Method not found" } }) };
  }
  const allow = listOf(fieldsOf(params).options).find(({ kind }) => textOf(kind).startsWith("allow"));
  const outcome = allow ? { outcome: "selected", optionId: allow.optionId } : { outcome: "cancelled" };
  return { type: "reply", text: rpcLine({ id, result: { outcome } }) };
}

export function acpReader({ prompt, workspace, resume, mode }: AcpTurn): TurnReader {
  let sessionId = resume;
  /** Set once the history is being replayed: the message that it ends with so far. */
  let closingText: string | undefined;
  const tools = new Map<string, { name: string; started: boolean }>();

  /** A call is announced under its tool's name while its input is still streaming, and retitled later. */
  function toolEvents(update: Fields): AgentEvent[] {
    const id = textOf(update.toolCallId);
    const tool = tools.get(id) ?? { name: textOf(update.title), started: false };
    tools.set(id, tool);
    const events: AgentEvent[] = [];
    const isOver = update.status === "completed" || update.status === "failed";
    if (!tool.started && (isOver || update.rawInput !== undefined)) {
      tool.started = true;
      events.push({ type: "tool-start", id, name: tool.name, input: update.rawInput });
    }
    if (isOver) {
      const output = contentText(listOf(update.content).map(({ content }) => content));
      events.push({ type: "tool-end", id, output, failed: update.status === "failed" });
    }
    return events;
  }

  function updateEvents(update: Fields): AgentEvent[] {
    if (update.sessionUpdate === "tool_call" || update.sessionUpdate === "tool_call_update") return toolEvents(update);
    return update.sessionUpdate === "agent_message_chunk" ? textEvents(fieldsOf(update.content).text) : [];
  }

  function followReplay({ sessionUpdate, content }: Fields): AgentEvent[] {
    if (sessionUpdate === "agent_message_chunk") closingText = textOf(fieldsOf(content).text);
    else if (sessionUpdate === "user_message_chunk" || sessionUpdate === "tool_call") closingText = "";
    return [];
  }

  function nextStep(method: unknown, result: Fields): AgentEvent[] {
    const session = { sessionId, cwd: workspace, mcpServers: [] };
    switch (method) {
      case "initialize":
        // Unlike `session/load`, `session/resume` does not replay the history.
        return [request(resume ? "session/resume" : "session/new", session)];
      case "session/new":
      case "session/resume":
        sessionId ??= textOf(result.sessionId);
        return [...sessionEvents(sessionId), request("session/set_mode", { sessionId, modeId: mode })];
      case "session/set_mode":
        return [request("session/prompt", { sessionId, prompt: prompt.map((text) => ({ type: "text", text })) })];
      case "session/prompt":
        if (result.stopReason !== "end_turn") return [failure(`The agent stopped early: ${textOf(result.stopReason)}`)];
        // kimi-code says `end_turn` after a failed model call too, and streams its own notices and cut attempts as
        // one text with the answer. A replay shows whether the history ends in a message, and which.
        closingText = "";
        return [request("session/load", session)];
      case "session/load":
        if (closingText) return [{ type: "end", answer: closingText }];
        return [failure("The agent ended its turn with no answer")];
      default:
        return [];
    }
  }

  return {
    interruption: () => rpcLine({ method: "session/cancel", params: { sessionId } }),
    read(message) {
      const line = fieldsOf(message);
      if (line.method === "session/update") {
        const update = fieldsOf(fieldsOf(line.params).update);
        return closingText === undefined ? updateEvents(update) : followReplay(update);
      }
      if (line.id === undefined) return [];
      if (line.method !== undefined) return [answerRequest(line)];
      return line.error ? [failure(fieldsOf(line.error).message)] : nextStep(line.id, fieldsOf(line.result));
    },
  };
}
