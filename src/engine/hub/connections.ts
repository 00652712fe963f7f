// Adding and revoking connections. Their servers are started on demand, shared between turns, and ended when idle.

import { basename } from "node:path";
import type { Connect } from "../../api/hub.ts";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import type { Context } from "../engine.ts";
import type { ConnectionRecord } from "../store/store.ts";
import type { McpClient } from "./mcp-client.ts";
import { forgetServer, loadServer, saveServer } from "./records.ts";

const IDLE_MS = Number(process.env.TANGLE_HUB_IDLE_MS) || 5 * 60_000;

export type HubContext = Pick<Context, "home" | "store" | "caller" | "work" | "remote" | "signal">;

interface Shared {
  mcp: McpClient;
  users: number;
  idle?: Timer;
}

const running = new Map<string, Shared>();

async function start(context: HubContext, { id, name }: ConnectionRecord): Promise<McpClient> {
  const { home, store, work } = context;
  const { openMcpClient } = await import("./mcp-client.ts");
  try {
    const mcp = await openMcpClient(name, loadServer(home, id), { ...context, signal: work.signal });
    store.connections.update(id, { tools: mcp.tools, health: "healthy" });
    return mcp;
  } catch (error) {
    store.connections.update(id, { health: "unreachable" });
    throw error;
  }
}

export async function withMcpClient<T>(
  context: HubContext,
  connection: ConnectionRecord,
  use: (mcp: McpClient) => Promise<T>,
): Promise<T> {
  const shared = await oneAtATime(`hub:${connection.id}`, async () => {
    const known = running.get(connection.id);
    const current = known?.mcp.isOpen ? known : { mcp: await start(context, connection), users: 0 };
    running.set(connection.id, current);
    clearTimeout(current.idle);
    current.users++;
    return current;
  });
  try {
    return await use(shared.mcp);
  } finally {
    if (--shared.users === 0) shared.idle = setTimeout(() => end(connection.id, shared), IDLE_MS);
  }
}

async function end(id: string, shared: Shared | undefined): Promise<void> {
  if (running.get(id) === shared) running.delete(id);
  clearTimeout(shared?.idle);
  await shared?.mcp.close();
}

const closeMcpClient = (id: string): Promise<void> => oneAtATime(`hub:${id}`, () => end(id, running.get(id)));

function refuseIfTaken({ store }: HubContext, name: string): void {
  if (!store.connections.latest("name", name)) return;
  throw new TangleError("CONFLICT", `There is already a connection named ${name}`, {
    nextStep: "Choose another name, or revoke that one first.",
    fix: `tangle hub connections revoke ${name}`,
  });
}

/** Nothing is stored unless the server answers a handshake. */
export async function addConnection(context: HubContext, { name, server }: Connect): Promise<ConnectionRecord> {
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
export async function revokeConnection({ home, store }: HubContext, { id }: ConnectionRecord): Promise<void> {
  store.transaction(() => {
    store.connections.delete(id);
    store.policies.deleteWhere("connectionId", id);
    store.approvals.deleteWhere("connectionId", id);
  });
  forgetServer(home, id);
  await closeMcpClient(id);
}
