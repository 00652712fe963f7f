import { TurnRequest } from "../../api/prompt.ts";
import type { TERMINAL_ROUTES } from "../../api/terminal.ts";
import { validate } from "../../base/validate.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import { endTerminals } from "../../engine/terminals/index.ts";
import { listSessions, terminalStatus } from "../../engine/terminals/sessions.ts";
import type { Handlers } from "../handlers.ts";

export const terminalHandlers: Handlers<typeof TERMINAL_ROUTES> = {
  async "POST /v1/sandboxes/{id}/runtime/terminals"({ context, params, body }) {
    const { openShell } = await import("../../engine/terminals/open.ts");
    return openShell(context, findSandbox(context, params.id), body);
  },
  "GET /v1/sandboxes/{id}/runtime/agents/sessions": ({ context, params }) => ({
    sessions: listSessions(context.store, findSandbox(context, params.id).id),
  }),
  async "POST /v1/sandboxes/{id}/runtime/agents/sessions/{sessionId}/interactive"({ context, params, body }) {
    const sandbox = findSandbox(context, params.id);
    const { initialPrompt, cols, rows, ...options } = body;
    const parts = [{ type: "text", text: Buffer.from(initialPrompt).toString("base64") }];
    const turn = { ...options, parts, sessionId: params.sessionId };
    const request = validate(TurnRequest, turn, "VALIDATION_ERROR", "The request is not valid");
    const { openAgent } = await import("../../engine/terminals/agent.ts");
    return openAgent(context, sandbox, request, { cols, rows });
  },
  "GET /v1/sandboxes/{id}/runtime/agents/sessions/{sessionId}/interactive": ({ context, params }) =>
    terminalStatus(context.store, findSandbox(context, params.id).id, params.sessionId),
  async "DELETE /v1/sandboxes/{id}/runtime/agents/sessions/{sessionId}/interactive"({ context, params }) {
    const { id } = findSandbox(context, params.id);
    await endTerminals(id, "somebody asked for it to end", params.sessionId);
    return terminalStatus(context.store, id, params.sessionId);
  },
};
