import type { BACKEND_ROUTES, McpServerStatus } from "../../api/backend.ts";
import { DEFAULTS } from "../../base/names.ts";
import { backendStatus, configureBackend, restartBackend } from "../../engine/backend/backend.ts";
import type { Context } from "../../engine/engine.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import { previewBackend } from "../../engine/turns/preview.ts";
import { HARNESSES } from "../../harnesses/registry.ts";
import type { Handlers } from "../handlers.ts";

async function tryMcpServers(
  context: Context,
  box: string,
  probe: { secrets?: Record<string, string>; timeoutMs: number },
): Promise<{ servers: McpServerStatus[] }> {
  const sandbox = findSandbox(context, box);
  const { mcpStatus } = await import("../../engine/backend/mcp-status.ts");
  return { servers: await mcpStatus(context, sandbox, probe) };
}

export const backendHandlers: Handlers<typeof BACKEND_ROUTES> = {
  "GET /v1/backends": () => ({
    backends: Object.values(HARNESSES).map(({ id, executable, apis }) => ({
      type: id,
      name: id,
      description: `Runs ${executable}`,
      capabilities: { streaming: true, sessions: true, modelApis: [...apis] },
    })),
  }),
  "POST /v1/backends/select": ({ context, body }) => previewBackend(context, body),
  "GET /v1/sandboxes/{id}/runtime/backend": ({ context, params }) =>
    backendStatus(context, findSandbox(context, params.id)),
  async "POST /v1/sandboxes/{id}/runtime/backend/configure"({ context, params, body }) {
    const sandbox = findSandbox(context, params.id);
    if (body.model) await configureBackend(context, sandbox, body.model);
    return { success: true };
  },
  "GET /v1/sandboxes/{id}/runtime/backend/mcp": ({ context, params }) =>
    tryMcpServers(context, params.id, { timeoutMs: DEFAULTS.mcpTimeoutMs }),
  "POST /v1/sandboxes/{id}/runtime/backend/mcp": ({ context, params, body }) => tryMcpServers(context, params.id, body),
  async "POST /v1/sandboxes/{id}/runtime/backend/restart"({ context, params }) {
    return { success: true, ended: await restartBackend(context, findSandbox(context, params.id)) };
  },
};
