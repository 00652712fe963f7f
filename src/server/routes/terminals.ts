import { TurnRequest } from "../../api/prompt.ts";
import { validate } from "../../base/validate.ts";
import { endTerminals } from "../../engine/terminals/index.ts";
import { listSessions, terminalStatus } from "../../engine/terminals/sessions.ts";
import type { Handlers } from "../handlers.ts";

export const terminalHandlers: Handlers<"Terminals"> = {
  async "POST /v1/sandboxes/{id}/runtime/terminals"({ context, sandbox, body }) {
    const { openShell } = await import("../../engine/terminals/open.ts");
    return openShell(context, sandbox, body);
  },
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
  "GET /v1/sandboxes/{id}/runtime/agents/sessions/{sessionId}/interactive": ({ context, params, sandbox }) =>
    terminalStatus(context.store, sandbox.id, params.sessionId),
  async "DELETE /v1/sandboxes/{id}/runtime/agents/sessions/{sessionId}/interactive"({ context, params, sandbox }) {
    await endTerminals(sandbox.id, "somebody asked for it to end", params.sessionId);
    return terminalStatus(context.store, sandbox.id, params.sessionId);
  },
};
