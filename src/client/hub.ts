import { errorFromBody } from "../api/error-body.ts";
import type { Connect, Grant, HUB_ROUTES, HubConnection } from "../api/hub.ts";
import { HOSTED_URL, PLATFORM_URL } from "../api/remote-host.ts";
import type { ReplyOf } from "../api/route.ts";
import { TangleError } from "../base/errors.ts";
import { type Arguments, call } from "./call.ts";
import { type Client, createClient } from "./client.ts";
import { firstBaseUrl } from "./target.ts";

type HubRoute = keyof typeof HUB_ROUTES;
type DataOf<Name extends HubRoute> = ReplyOf<(typeof HUB_ROUTES)[Name]> extends { data: infer Data } ? Data : never;

/** A host's Hub is at its own address, unless the user has named another. A stored key does not follow it there. */
function hubOf(client: Client): Client {
  const { target, signal } = client;
  if (target.kind === "local") return client;
  const { TANGLE_HUB_URL, TANGLE_PLATFORM_URL } = target.env;
  const usual = target.baseUrl === HOSTED_URL ? PLATFORM_URL : target.baseUrl;
  const baseUrl = firstBaseUrl({ TANGLE_HUB_URL, TANGLE_PLATFORM_URL }) ?? usual;
  return createClient({ ...target, baseUrl }, { signal });
}

/** The reply's `data`. Tangle does not publish its shape, so any field of it may be missing. */
export async function callHub<Name extends HubRoute>(
  client: Client,
  route: Name,
  ...input: Arguments<Name>
): Promise<Partial<DataOf<Name>>> {
  const reply = (await call(hubOf(client), route, ...input)) as { success?: boolean; data?: DataOf<Name> } | null;
  if (reply?.success) return reply.data ?? {};
  throw errorFromBody(reply, { code: "UNAVAILABLE", message: "The Hub's answer could not be read" });
}

/** A list that is missing is not an empty one. */
export function listIn<Data, Field extends keyof Data & string>(data: Data, field: Field): NonNullable<Data[Field]> {
  const items = data[field];
  if (Array.isArray(items)) return items;
  throw new TangleError("UNAVAILABLE", "The Hub's answer could not be read", { cause: `it lists no ${field}` });
}

export async function addConnection(client: Client, body: Connect): Promise<{ connection: HubConnection }> {
  return (await call(hubOf(client), "POST /v1/hub/connections", { body })).data;
}

export async function revokeConnection(client: Client, id: string): Promise<{ connection: HubConnection }> {
  return (await call(hubOf(client), "DELETE /v1/hub/connections/{id}", { params: { id } })).data;
}

export const listConnections = async (client: Client): Promise<HubConnection[]> =>
  listIn(await callHub(client, "GET /v1/hub/connections"), "connections");

export const checkGrants = (client: Client, connections: Grant[]): Promise<unknown> =>
  callHub(client, "POST /v1/hub/grants/check", { body: { connections } });
