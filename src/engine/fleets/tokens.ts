import * as v from "valibot";
import type { FleetToken, MintToken } from "../../api/fleet.ts";
import type { FleetAction } from "../../api/fleet-names.ts";
import { TangleError } from "../../base/errors.ts";
import type { FleetTokenRecord } from "../store/fleets.ts";
import { type FleetEngine, findFleet, sandboxesOf } from "./records.ts";

const PREFIX = "tfl_";

const hashOf = (token: string): string => Bun.SHA256.hash(token, "hex");

export function mintToken({ store }: FleetEngine, fleetId: string, { actions, ttlMinutes }: MintToken): FleetToken {
  const token = PREFIX + crypto.getRandomValues(new Uint8Array(32)).toHex();
  const grant = { fleetId, actions: [...new Set(actions)], expiresAt: Date.now() + ttlMinutes * 60_000 };
  store.fleetTokens.put({ id: hashOf(token), mintedAt: Date.now(), ...grant });
  return { token, ...grant };
}

export const bearerOf = ({ headers }: Request): string | undefined =>
  headers.get("authorization")?.match(/^bearer\s+(\S+)$/i)?.[1];

export const isFleetToken = (secret: string): boolean => secret.startsWith(PREFIX);

/** Nothing for a token that is unknown or has expired. */
export function findGrant({ store }: FleetEngine, token: string): FleetTokenRecord | undefined {
  const grant = store.fleetTokens.get(hashOf(token));
  return grant && grant.expiresAt > Date.now() ? grant : undefined;
}

interface Need {
  fleetId?: string;
  action?: FleetAction;
  /** The sandboxes that a new child fleet is to hold. */
  sandboxIds?: string[];
}

const Child = v.object({
  parent: v.object({ fleetId: v.string() }),
  machines: v.array(v.object({ sandboxId: v.string() })),
});

/** Whoever owns a fleet may run commands in its sandboxes and delete them, so a token may hand on only its own. */
function holdsAll(engine: FleetEngine, fleetId: string, sandboxIds: string[]): boolean {
  const own = sandboxesOf(engine, findFleet(engine, fleetId)).flatMap(({ id, name }) => [id, name]);
  return sandboxIds.every((id) => own.includes(id));
}

/** A new fleet names its parent in the body, and not in the path. */
async function needOfChild(request: Request): Promise<Need> {
  const copy = request.clone();
  const body = await copy.json().catch(() => undefined);
  if (!v.is(Child, body)) return {};
  return { fleetId: body.parent.fleetId, action: "create", sandboxIds: body.machines.map((one) => one.sandboxId) };
}

/** Holds a request whose bearer key is a fleet token to that token's scope. Other requests pass. */
export async function enforceFleetToken(engine: FleetEngine, request: Request, need: Need): Promise<void> {
  const token = bearerOf(request);
  if (!token || !isFleetToken(token)) return;
  const grant = findGrant(engine, token);
  if (!grant) throw new TangleError("UNAUTHORIZED", "The fleet token is unknown or has expired");
  const { fleetId, action, sandboxIds } = need.action === "create" ? await needOfChild(request) : need;
  const isGranted = fleetId === grant.fleetId && action && grant.actions.includes(action);
  if (isGranted && (!sandboxIds || holdsAll(engine, grant.fleetId, sandboxIds))) return;
  throw new TangleError("FORBIDDEN", "The fleet token does not allow this", {
    cause: `it allows ${grant.actions.join(", ")} on fleet ${grant.fleetId} and its own machines`,
  });
}
