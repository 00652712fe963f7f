// Servers are started on demand, shared between turns, and ended when idle.

import { oneAtATime } from "../../base/one-at-a-time.ts";
import type { Context } from "../engine.ts";
import type { ConnectionRecord } from "../store/store.ts";
import type { McpClient } from "./mcp-client.ts";
import { loadServer } from "./records.ts";

const IDLE_MS = Number(process.env.TANGLE_HUB_IDLE_MS) || 5 * 60_000;

interface Shared {
  mcp: McpClient;
  users: number;
  idle?: Timer;
}

const running = new Map<string, Shared>();

async function start(
  { home, store, caller, work, remote }: Context,
  { id, name }: ConnectionRecord,
): Promise<McpClient> {
  const { openMcpClient } = await import("./mcp-client.ts");
  try {
    const mcp = await openMcpClient(name, loadServer(home, id), { caller, remote, signal: work.signal });
    store.connections.update(id, { tools: mcp.tools, health: "healthy" });
    return mcp;
  } catch (error) {
    store.connections.update(id, { health: "unreachable" });
    throw error;
  }
}

export async function withMcpClient<T>(
  context: Context,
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

export const closeMcpClient = (id: string): Promise<void> => oneAtATime(`hub:${id}`, () => end(id, running.get(id)));
