import { Hono } from "hono/tiny";
import * as v from "valibot";
import type { BackendDescription } from "../../api/backend.ts";
import { Secrets } from "../../api/prompt.ts";
import { Backend, TimeoutMs } from "../../api/sandbox.ts";
import { DEFAULTS } from "../../base/names.ts";
import { backendStatus, configureBackend, restartBackend } from "../../engine/backend/backend.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import { HARNESSES } from "../../harnesses/registry.ts";
import { type Routes, readBody } from "../http.ts";

const BACKEND = "/v1/sandboxes/:id/runtime/backend";

export const Configure = v.strictObject({ model: Backend.entries.model });
export const McpProbe = v.object({
  secrets: v.optional(Secrets),
  timeoutMs: v.optional(TimeoutMs, DEFAULTS.mcpTimeoutMs),
});

const describeBackends = (): BackendDescription[] =>
  Object.values(HARNESSES).map(({ id, executable, apis }) => ({
    type: id,
    name: id,
    description: `Runs ${executable}`,
    capabilities: { streaming: true, sessions: true, modelApis: apis },
  }));

export const backendRoutes = new Hono<Routes>()
  .get("/v1/backends", (call) => call.json({ backends: describeBackends() }))
  .get(BACKEND, async (call) => {
    const { context } = call.var;
    return call.json(await backendStatus(context, findSandbox(context, call.req.param("id"))));
  })
  .post(`${BACKEND}/configure`, async (call) => {
    const { context } = call.var;
    const { model } = await readBody(call, Configure);
    const sandbox = findSandbox(context, call.req.param("id"));
    if (model) await configureBackend(context, sandbox, model);
    return call.json({ success: true });
  })
  // POST is ours, as secrets cannot travel in a URL.
  .on(["GET", "POST"], `${BACKEND}/mcp`, async (call) => {
    const { context } = call.var;
    const sandbox = findSandbox(context, call.req.param("id"));
    const { mcpStatus } = await import("../../engine/backend/mcp-status.ts");
    return call.json({ servers: await mcpStatus(context, sandbox, await readBody(call, McpProbe)) });
  })
  .post(`${BACKEND}/restart`, async (call) => {
    const { context } = call.var;
    return call.json({
      success: true,
      ended: await restartBackend(context, findSandbox(context, call.req.param("id"))),
    });
  });
