import { basename } from "node:path";
import type { Connect } from "../../api/hub.ts";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import type { Context } from "../engine.ts";
import type { ConnectionRecord } from "../store/store.ts";
import { closeMcpClient } from "./client-pool.ts";
import { forgetServer, saveServer } from "./records.ts";

function refuseIfTaken({ store }: Pick<Context, "store">, name: string): void {
  if (!store.connections.latest("name", name)) return;
  throw new TangleError("CONFLICT", `There is already a connection named ${name}`, {
    nextStep: "Choose another name, or revoke that one first.",
    fix: `tangle hub connections revoke ${name}`,
  });
}

/** Nothing is stored unless the server answers a handshake. */
export async function addConnection(context: Context, { name, server }: Connect): Promise<ConnectionRecord> {
  refuseIfTaken(context, name);
  const mcp = await (await import("./mcp-client.ts")).openMcpClient(name, server, context);
  await mcp.close();
  refuseIfTaken(context, name);
  const id = newId("con");
  saveServer(context.home, id, server);
  return context.store.connections.put({
    id,
    name,
    displayName: mcp.title ?? name,
    accountDisplay: server.transport === "http" ? new URL(server.url).host : basename(server.command[0] ?? ""),
    health: "healthy",
    tools: mcp.tools,
  });
}

/** Takes effect in turns that are running too. */
export async function revokeConnection(
  { home, store }: Pick<Context, "home" | "store">,
  { id }: ConnectionRecord,
): Promise<void> {
  store.transaction(() => {
    store.connections.delete(id);
    store.policies.deleteWhere("connectionId", id);
    store.approvals.deleteWhere("connectionId", id);
  });
  forgetServer(home, id);
  await closeMcpClient(id);
}
