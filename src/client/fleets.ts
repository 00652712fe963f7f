import type { Changes } from "../api/changes.ts";
import type * as Api from "../api/fleet.ts";
import { isFleetId } from "../api/fleet-names.ts";
import { TangleError } from "../base/errors.ts";
import type { Client } from "./client.ts";
import { fitToHost } from "./hosted/fit.ts";

const FLEETS = "/v1/fleets";

function pathOf(id: string, rest = ""): string {
  if (!isFleetId(id)) throw new TangleError("NOT_FOUND", `There is no fleet "${id}"`);
  return `${FLEETS}/${id}${rest}`;
}

export const recordFleet = async (client: Client, body: Api.RecordFleet): Promise<Api.Fleet> =>
  (await client.json<{ fleet: Api.Fleet }>("POST", FLEETS, { body })).fleet;

/** Throws what the host would only refuse once the fleet's machines had been made. */
export async function checkFleetFits(
  { target, signal }: Client,
  body: Omit<Api.RecordFleet, "machines">,
): Promise<void> {
  await fitToHost(target, { method: "POST", path: FLEETS, body, signal });
}

export const getFleet = async (client: Client, id: string): Promise<Api.Fleet> =>
  (await client.json<{ fleet: Api.Fleet }>("GET", pathOf(id))).fleet;

export type Manifest = Omit<Api.Fleet, "id"> & { fleetId: string };
export const getManifest = (client: Client, id: string): Promise<Manifest> =>
  client.json("GET", pathOf(id, "/manifest"));

export async function deleteFleet(
  client: Client,
  id: string,
  { continueOnError = false, diffs = false }: { continueOnError?: boolean; diffs?: boolean },
): Promise<void> {
  await client.send("DELETE", pathOf(id), {
    query: { continueOnError: String(continueOnError), diffs: String(diffs) },
  });
}

export const reapFleets = (client: Client, dryRun: boolean): Promise<Api.Reaped> =>
  client.json("POST", `${FLEETS}/reap-expired`, { body: { dryRun } });

export const reconcileFleets = (client: Client, dryRun: boolean): Promise<Api.Reconciled> =>
  client.json("POST", `${FLEETS}/reconcile`, { body: { dryRun } });

export const getCapabilities = (client: Client): Promise<{ drivers: Api.Capability[] }> =>
  client.json("GET", `${FLEETS}/capabilities`);

export const dispatch = (client: Client, id: string, body: Api.Dispatch): Promise<Api.Dispatched> =>
  client.json("POST", pathOf(id, "/dispatch"), { body });

export const cancelFleet = (client: Client, id: string): Promise<Api.Cancelled> =>
  client.json("POST", pathOf(id, "/cancel"));

export const getUsage = (client: Client, id: string): Promise<Api.FleetUsage> =>
  client.json("GET", pathOf(id, "/usage"));

export const getCost = (client: Client, id: string): Promise<{ estimate: Api.CostEstimate }> =>
  client.json("GET", pathOf(id, "/cost"));

export const mintToken = (client: Client, id: string, body: Partial<Api.MintToken>): Promise<Api.FleetToken> =>
  client.json("POST", pathOf(id, "/token"), { body });

export const snapshotWorkspace = (client: Client, id: string): Promise<{ snapshot: Api.WorkspaceSnapshot }> =>
  client.json("POST", pathOf(id, "/workspace/snapshots"));

export const restoreWorkspace = (client: Client, id: string, snapshotId: string): Promise<Api.Restored> =>
  client.json("POST", pathOf(id, `/workspace/snapshots/${encodeURIComponent(snapshotId)}/restore`));

export const remountWorkspaces = (client: Client, id: string): Promise<Api.Remounted> =>
  client.json("POST", pathOf(id, "/workspace/reconcile"));

export const getKeptDiff = (client: Client, id: string, agentId: string): Promise<Changes> =>
  client.json("GET", pathOf(id, `/diffs/${encodeURIComponent(agentId)}`));
