import { TangleError } from "../../contract/errors.ts";
import type { FleetToken, MintToken } from "../../contract/fleet.ts";
import type { FleetAction } from "../../contract/fleet-names.ts";
import type { Engine } from "../engine.ts";

const PREFIX = "tfl_";

/** By method and what follows the fleet's id. No token reaches any other route, so none can mint another. */
const ACTION_BY_ROUTE: readonly [RegExp, FleetAction][] = [
  [/^GET $/, "list"],
  [/^GET \/(manifest|usage|cost)$/, "read"],
  [/^POST \/dispatch$/, "exec"],
  [/^POST \/(cancel|workspace\/.+)$/, "write"],
  [/^DELETE $/, "delete"],
];

const hashOf = (token: string): string => Bun.SHA256.hash(token, "hex");

export function mintToken({ store }: Engine, fleetId: string, { actions, ttlMinutes }: MintToken): FleetToken {
  const token = PREFIX + crypto.getRandomValues(new Uint8Array(32)).toHex();
  const grant = { fleetId, actions: [...new Set(actions)], expiresAt: Date.now() + ttlMinutes * 60_000 };
  store.fleetTokens.put({ id: hashOf(token), ...grant });
  return { token, ...grant };
}

async function needOf(request: Request): Promise<{ fleetId?: unknown; action?: FleetAction }> {
  const { pathname } = new URL(request.url);
  if (`${request.method} ${pathname}` === "POST /v1/fleets") {
    const body = await request
      .clone()
      .json()
      .catch(() => undefined);
    return { fleetId: (body as { parent?: { fleetId?: unknown } } | undefined)?.parent?.fleetId, action: "create" };
  }
  const [, fleetId, rest] = pathname.match(/^\/v1\/fleets\/([^/]+)(.*)$/) ?? [];
  return { fleetId, action: ACTION_BY_ROUTE.find(([route]) => route.test(`${request.method} ${rest}`))?.[1] };
}

/** Holds a request whose bearer key is a fleet token to that token's scope. Other requests pass. */
export async function enforceFleetToken({ store }: Engine, request: Request): Promise<void> {
  const token = request.headers.get("authorization")?.replace(/^bearer\s+/i, "");
  if (!token?.startsWith(PREFIX)) return;
  const grant = store.fleetTokens.get(hashOf(token));
  if (!grant || grant.expiresAt <= Date.now())
    throw new TangleError("UNAUTHORIZED", "The fleet token is unknown or has expired");
  const { fleetId, action } = await needOf(request);
  if (fleetId === grant.fleetId && action && grant.actions.includes(action)) return;
  throw new TangleError("FORBIDDEN", "The fleet token does not allow this", {
    cause: `it allows ${grant.actions.join(", ")} on fleet ${grant.fleetId}`,
  });
}
