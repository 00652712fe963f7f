import type { BackendStatus, McpServerStatus } from "../api/backend.ts";
import type { Backend } from "../api/sandbox.ts";
import type { Client } from "./client.ts";
import { locateRuntime } from "./sandboxes.ts";

const locateBackend = async (client: Client, box: string): Promise<string> =>
  `${await locateRuntime(client, box)}/backend`;

export async function getBackendStatus(client: Client, box: string): Promise<BackendStatus> {
  return client.json("GET", await locateBackend(client, box));
}

export async function configureBackend(client: Client, box: string, body: Pick<Backend, "model">): Promise<void> {
  await client.send("POST", `${await locateBackend(client, box)}/configure`, { body });
}

export async function getMcpStatus(
  client: Client,
  box: string,
  body: { secrets?: Record<string, string>; timeoutMs?: number },
): Promise<{ servers?: McpServerStatus[] }> {
  const path = `${await locateBackend(client, box)}/mcp`;
  return body.secrets || body.timeoutMs ? client.json("POST", path, { body }) : client.json("GET", path);
}

export async function restartBackend(client: Client, box: string): Promise<{ ended?: number }> {
  return client.json("POST", `${await locateBackend(client, box)}/restart`);
}
