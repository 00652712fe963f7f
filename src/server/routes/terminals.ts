import { Hono } from "hono/tiny";
import { TurnRequest } from "../../api/prompt.ts";
import { InteractiveRequest, ShellRequest } from "../../api/terminal-requests.ts";
import { validate } from "../../base/validate.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import type { SandboxRecord } from "../../engine/store/store.ts";
import { endTerminals } from "../../engine/terminals/index.ts";
import { listSessions, terminalStatus } from "../../engine/terminals/sessions.ts";
import { type Call, type Routes, readBody } from "../http.ts";

const RUNTIME = "/v1/sandboxes/:id/runtime";
const INTERACTIVE = `${RUNTIME}/agents/sessions/:sessionId/interactive`;

const sandboxOf = (call: Call): SandboxRecord => findSandbox(call.var.context, call.req.param("id") as string);

export const terminalRoutes = new Hono<Routes>()
  .get(`${RUNTIME}/agents/sessions`, (call) =>
    call.json({ sessions: listSessions(call.var.context.store, sandboxOf(call).id) }),
  )
  .post(INTERACTIVE, async (call) => {
    const sandbox = sandboxOf(call);
    const { initialPrompt, cols, rows, ...options } = await readBody(call, InteractiveRequest);
    const parts = [{ type: "text", text: Buffer.from(initialPrompt).toString("base64") }];
    const turn = { ...options, parts, sessionId: call.req.param("sessionId") };
    const request = validate(TurnRequest, turn, "VALIDATION_ERROR", "The request is not valid");
    const { openAgent } = await import("../../engine/terminals/agent.ts");
    return call.json(await openAgent(call.var.context, sandbox, request, { cols, rows }));
  })
  .get(INTERACTIVE, (call) =>
    call.json(terminalStatus(call.var.context.store, sandboxOf(call).id, call.req.param("sessionId"))),
  )
  .delete(INTERACTIVE, async (call) => {
    const [{ id }, sessionId] = [sandboxOf(call), call.req.param("sessionId")];
    await endTerminals(id, "somebody asked for it to end", sessionId);
    return call.json(terminalStatus(call.var.context.store, id, sessionId));
  })
  .post(`${RUNTIME}/terminals`, async (call) => {
    const { openShell } = await import("../../engine/terminals/open.ts");
    return call.json(await openShell(call.var.context, sandboxOf(call), await readBody(call, ShellRequest)));
  });
