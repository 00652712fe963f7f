import { TurnRequest } from "../../api/prompt.ts";
import type { TerminalStatus } from "../../api/terminal.ts";
import { TangleError } from "../../base/errors.ts";
import { validate } from "../../base/validate.ts";
import type { Context } from "../../engine/engine.ts";
import type { Console } from "../../engine/terminals/console.ts";
import { endTerminals, liveIn, liveTerminals } from "../../engine/terminals/index.ts";
import { listSessions, terminalStatus } from "../../engine/terminals/sessions.ts";
import type { Handlers } from "../handlers.ts";

interface Named {
  context: Context;
  sandbox: { id: string };
  params: { sessionId: string };
}

const getTerminal = ({ context, sandbox, params }: Named): TerminalStatus =>
  terminalStatus(context.store, sandbox.id, params.sessionId);

async function endTerminal(named: Named): Promise<TerminalStatus> {
  await endTerminals(named.sandbox.id, "somebody asked for it to end", named.params.sessionId);
  return getTerminal(named);
}

function consoleOf(named: Named): Console {
  const live = liveIn(named.sandbox.id, named.params.sessionId);
  if (live) return live.console;
  throw new TangleError("INVALID_STATE", `The terminal of session ${getTerminal(named).sessionId} has ended`);
}

export const terminalHandlers: Handlers<"Terminals"> = {
  async "POST /v1/sandboxes/{id}/runtime/terminals"({ context, sandbox, body }) {
    const { openShell } = await import("../../engine/terminals/open.ts");
    return openShell(context, sandbox, body);
  },
  "GET /v1/sandboxes/{id}/runtime/terminals": ({ sandbox }) => ({
    terminals: liveTerminals(sandbox.id).map(({ status }) => status),
  }),
  "GET /v1/sandboxes/{id}/runtime/terminals/{sessionId}": getTerminal,
  "POST /v1/sandboxes/{id}/runtime/terminals/{sessionId}/input"(checked) {
    if (consoleOf(checked).type(checked.body.data)) return { success: true };
    throw new TangleError("IN_PROGRESS", "The terminal is not taking input yet", { nextStep: "Try again soon." });
  },
  "POST /v1/sandboxes/{id}/runtime/terminals/{sessionId}/resize"(checked) {
    consoleOf(checked).resize(checked.body);
    return { success: true };
  },
  "DELETE /v1/sandboxes/{id}/runtime/terminals/{sessionId}": endTerminal,
  "GET /v1/sandboxes/{id}/runtime/agents/sessions": ({ context, sandbox }) => ({
    sessions: listSessions(context.store, sandbox.id),
  }),
  async "POST /v1/sandboxes/{id}/runtime/agents/sessions/{sessionId}/interactive"({ context, params, sandbox, body }) {
    const { initialPrompt, cols, rows, ...options } = body;
    const parts = [{ type: "text", text: Buffer.from(initialPrompt).toString("base64") }];
    const turn = { ...options, parts, sessionId: params.sessionId };
    const request = validate(TurnRequest, turn, "VALIDATION_ERROR", "The request is not valid");
    const { openAgent } = await import("../../engine/terminals/agent.ts");
    return openAgent(context, sandbox, request, { cols, rows });
  },
  "GET /v1/sandboxes/{id}/runtime/agents/sessions/{sessionId}/interactive": getTerminal,
  "DELETE /v1/sandboxes/{id}/runtime/agents/sessions/{sessionId}/interactive": endTerminal,
};
