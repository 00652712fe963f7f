import type { Changes } from "../api/changes.ts";
import type * as Api from "../api/fleet.ts";
import { isFleetId } from "../api/fleet-names.ts";
import { TangleError } from "../base/errors.ts";
import { call, callRaw } from "./call.ts";
import type { Client } from "./client.ts";
import { fitToHost } from "./hosted/fit.ts";

function paramsOf(id: string): { id: string } {
  if (!isFleetId(id)) throw new TangleError("NOT_FOUND", `There is no fleet "${id}"`);
  return { id };
}

export const recordFleet = async (client: Client, body: Api.RecordFleet): Promise<Api.Fleet> =>
  (await call(client, "POST /v1/fleets", { body })).fleet;

/** Throws what the host would only refuse once the fleet's machines had been made. */
export async function checkFleetFits(
  { target, signal }: Client,
  body: Omit<Api.RecordFleet, "machines">,
): Promise<void> {
  await fitToHost(target, { method: "POST", path: "/v1/fleets", body, signal });
}

export const getFleet = async (client: Client, id: string): Promise<Api.Fleet> =>
  (await call(client, "GET /v1/fleets/{id}", { params: paramsOf(id) })).fleet;

export const getManifest = (client: Client, id: string): Promise<Omit<Api.Fleet, "id"> & { fleetId: string }> =>
  call(client, "GET /v1/fleets/{id}/manifest", { params: paramsOf(id) });

export async function deleteFleet(
  client: Client,
  id: string,
  query: { continueOnError?: boolean; diffs?: boolean },
): Promise<void> {
  // The hosted service may answer with no body.
  await callRaw(client, "DELETE /v1/fleets/{id}", { params: paramsOf(id), query });
}

export const reapFleets = (client: Client, dryRun: boolean): Promise<Api.Reaped> =>
  call(client, "POST /v1/fleets/reap-expired", { body: { dryRun } });

export const reconcileFleets = (client: Client, dryRun: boolean): Promise<Api.Reconciled> =>
  call(client, "POST /v1/fleets/reconcile", { body: { dryRun } });

export const getCapabilities = (client: Client): Promise<{ drivers: Api.Capability[] }> =>
  call(client, "GET /v1/fleets/capabilities");

export const dispatch = (client: Client, id: string, body: Api.Dispatch): Promise<Api.Dispatched> =>
  call(client, "POST /v1/fleets/{id}/dispatch", { params: paramsOf(id), body });

export const cancelFleet = (client: Client, id: string): Promise<Api.Cancelled> =>
  call(client, "POST /v1/fleets/{id}/cancel", { params: paramsOf(id) });

export const getUsage = (client: Client, id: string): Promise<Api.FleetUsage> =>
  call(client, "GET /v1/fleets/{id}/usage", { params: paramsOf(id) });

export const getCost = (client: Client, id: string): Promise<{ estimate: Api.CostEstimate }> =>
  call(client, "GET /v1/fleets/{id}/cost", { params: paramsOf(id) });

export const mintToken = (client: Client, id: string, body: Partial<Api.MintToken>): Promise<Api.FleetToken> =>
  call(client, "POST /v1/fleets/{id}/token", { params: paramsOf(id), body });

export const snapshotWorkspace = (client: Client, id: string): Promise<{ snapshot: Api.WorkspaceSnapshot }> =>
  call(client, "POST /v1/fleets/{id}/workspace/snapshots", { params: paramsOf(id) });

export const restoreWorkspace = (client: Client, id: string, snapshotId: string): Promise<Api.Restored> =>
  call(client, "POST /v1/fleets/{id}/workspace/snapshots/{snapshotId}/restore", {
    params: { ...paramsOf(id), snapshotId },
  });

export const remountWorkspaces = (client: Client, id: string): Promise<Api.Remounted> =>
  call(client, "POST /v1/fleets/{id}/workspace/reconcile", { params: paramsOf(id) });

export const getKeptDiff = (client: Client, id: string, agentId: string): Promise<Changes> =>
  call(client, "GET /v1/fleets/{id}/diffs/{agentId}", { params: { ...paramsOf(id), agentId } });
