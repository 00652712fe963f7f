import { errorFromBody } from "../api/error-body.ts";
import {
  type Connect,
  type Grant,
  HUB,
  type HubApproval,
  type HubConnection,
  type HubPolicy,
  type HubTool,
  type SetPolicy,
} from "../api/hub.ts";
import { HOSTED_URL, PLATFORM_URL } from "../api/remote-host.ts";
import { TangleError } from "../base/errors.ts";
import { firstBaseUrl } from "./address.ts";
import { type Client, createClient } from "./client.ts";
import { requireOurEngine } from "./hosted/fit.ts";
import type { ApiRequest } from "./request.ts";

/** A host's Hub is at its own address, unless the user has named another. A stored key does not follow it there. */
function hubOf(client: Client): Client {
  const { target, signal } = client;
  if (target.kind === "local") return client;
  const { TANGLE_HUB_URL, TANGLE_PLATFORM_URL } = target.env;
  const usual = target.baseUrl === HOSTED_URL ? PLATFORM_URL : target.baseUrl;
  return createClient(
    { ...target, baseUrl: firstBaseUrl({ TANGLE_HUB_URL, TANGLE_PLATFORM_URL }) ?? usual },
    { signal },
  );
}

async function ask<Data>(client: Client, method: ApiRequest["method"], path: string, body?: object): Promise<Data> {
  const reply = await hubOf(client).json<{ success?: boolean; data?: Data } | null>(method, HUB + path, { body });
  if (reply?.success) return reply.data ?? ({} as Data);
  throw errorFromBody(reply, { code: "UNAVAILABLE", message: "The Hub's answer could not be read" });
}

/** A list that is missing is not an empty one. */
async function listed<Item>(field: string, asking: Promise<Record<string, unknown>>): Promise<Item[]> {
  const items = (await asking)[field];
  if (Array.isArray(items)) return items;
  throw new TangleError("UNAVAILABLE", "The Hub's answer could not be read", { cause: `it lists no ${field}` });
}

export async function addConnection(client: Client, request: Connect): Promise<{ connection: HubConnection }> {
  await requireOurEngine(client, "Registering an MCP server");
  return ask(client, "POST", "/connections", request);
}

export async function revokeConnection(client: Client, id: string): Promise<{ connection: HubConnection }> {
  await requireOurEngine(client, "Revoking a connection");
  return ask(client, "DELETE", `/connections/${encodeURIComponent(id)}`);
}

export const listConnections = (client: Client): Promise<HubConnection[]> =>
  listed("connections", ask(client, "GET", "/connections"));

export const checkGrants = (client: Client, connections: Grant[]): Promise<unknown> =>
  ask(client, "POST", "/grants/check", { connections });

export const searchTools = (client: Client, query: string, connectionId?: string): Promise<HubTool[]> =>
  listed("tools", ask(client, "POST", "/tools/search", { query, connectionId }));

export const describeTool = (client: Client, path: string): Promise<{ tool?: HubTool }> =>
  ask(client, "POST", "/tools/describe", { path });

export const listApprovals = (client: Client): Promise<HubApproval[]> =>
  listed("approvals", ask(client, "GET", "/approvals"));

export const answerApproval = (
  client: Client,
  id: string,
  answer: "approve" | "deny",
): Promise<{ approval?: HubApproval }> => ask(client, "POST", `/approvals/${encodeURIComponent(id)}/${answer}`);

export const listPolicies = (client: Client): Promise<HubPolicy[]> =>
  listed("policies", ask(client, "GET", "/policies"));

export const setPolicy = (client: Client, policy: SetPolicy): Promise<{ policy?: HubPolicy; tool?: HubTool }> =>
  ask(client, "PUT", "/policies", policy);

export const revertWrites = (client: Client, connectionId?: string): Promise<{ reverted?: HubPolicy[] }> =>
  ask(client, "POST", "/policies/revert-writes", { connectionId });
