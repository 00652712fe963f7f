import type { Capability } from "../../api/fleet.ts";
import { TangleError } from "../../base/errors.ts";
import type { Driver } from "../../drivers/driver.ts";
import { dispatch } from "../../engine/fleets/dispatch.ts";
import { cancelFleet, deleteFleet, reapFleets, reconcileFleets, recordFleet } from "../../engine/fleets/lifecycle.ts";
import { describeFleet, diffsOf, findFleet, findLiveFleet, runsOf } from "../../engine/fleets/records.ts";
import { mintToken } from "../../engine/fleets/tokens.ts";
import { observe } from "../../engine/fleets/trace.ts";
import { estimateCost, measureUsage } from "../../engine/fleets/usage.ts";
import { remountWorkspaces, restoreWorkspace, snapshotWorkspace } from "../../engine/fleets/workspace.ts";
import { offeredDrivers } from "../../engine/remote/offers.ts";
import { currentChanges } from "../../engine/sandboxes/applied.ts";
import { findChanges } from "../../engine/store/changes.ts";
import { readConfig } from "../../formats/config-file.ts";
import type { Handlers } from "../handlers.ts";

function capabilityOf(driver: Driver): Capability {
  const common = { driverType: driver.id, sharedWorkspace: false, queueTimings: false };
  try {
    driver.accept({ resources: { accelerator: { count: 1 } }, network: { mode: "public", allowHosts: [] } });
    return { ...common, accelerators: true };
  } catch {
    return { ...common, accelerators: false };
  }
}

export const fleetHandlers: Handlers<"Fleets"> = {
  async "POST /v1/fleets"({ context, body }) {
    const { computeRates: rates } = await readConfig(context.home);
    return { fleet: describeFleet(context, recordFleet(context, body, { rates })) };
  },
  "GET /v1/fleets": ({ context }) => ({
    fleets: context.store.fleets.all().map((record) => describeFleet(context, record)),
  }),
  "GET /v1/fleets/capabilities": ({ context }) => ({ drivers: offeredDrivers(context).map(capabilityOf) }),
  "POST /v1/fleets/reap-expired": ({ context, body }) => reapFleets(context, body.dryRun),
  "POST /v1/fleets/reconcile": ({ context, body }) => reconcileFleets(context, body.dryRun),
  "GET /v1/fleets/{id}": ({ context, params }) => ({ fleet: describeFleet(context, findFleet(context, params.id)) }),
  "GET /v1/fleets/{id}/manifest"({ context, params }) {
    const { id: fleetId, ...manifest } = describeFleet(context, findFleet(context, params.id));
    return { fleetId, ...manifest };
  },
  async "GET /v1/fleets/{id}/usage"({ context, params }) {
    const record = findFleet(context, params.id);
    return { ...measureUsage(context, record), ...(await observe(context, record)) };
  },
  async "GET /v1/fleets/{id}/cost"({ context, params }) {
    const { computeRates } = await readConfig(context.home);
    return { estimate: estimateCost(context, findFleet(context, params.id), computeRates) };
  },
  async "DELETE /v1/fleets/{id}"({ context, runs, params: { id: fleetId }, query }) {
    const ownRuns = query.diffs ? runsOf(context, fleetId) : [];
    if (ownRuns.length === 0 || context.store.fleets.has(fleetId))
      await deleteFleet(context, findFleet(context, fleetId), query.continueOnError);
    for (const { id } of ownRuns) await runs.remove(context, id);
    return { success: true, fleetId };
  },
  async "POST /v1/fleets/{id}/dispatch"({ context, params, body }) {
    const record = findLiveFleet(context, params.id);
    const dispatched = await dispatch(context, record, body);
    return { ...dispatched, ...(await observe(context, record, dispatched.results)) };
  },
  "POST /v1/fleets/{id}/cancel": ({ context, params }) =>
    cancelFleet(context, findFleet(context, params.id), "somebody ran tangle fleet cancel"),
  "GET /v1/fleets/{id}/diffs/{agentId}"({ context, params: { id, agentId } }) {
    const changesId = diffsOf(context, id).find(({ name }) => name === agentId)?.changesId;
    if (changesId) return currentChanges(context.store, findChanges(context, changesId));
    throw new TangleError("NOT_FOUND", `Fleet ${id} kept no diff of ${agentId}`, {
      cause: "one is kept for each agent that changed files in a `fleet run --from`",
    });
  },
  "POST /v1/fleets/{id}/token": ({ context, params, body }) =>
    mintToken(context, findLiveFleet(context, params.id).id, body),
  "POST /v1/fleets/{id}/workspace/snapshots": async ({ context, params }) => ({
    success: true,
    snapshot: await snapshotWorkspace(context, findLiveFleet(context, params.id)),
  }),
  "POST /v1/fleets/{id}/workspace/snapshots/{snapshotId}/restore": ({ context, params }) =>
    restoreWorkspace(context, findLiveFleet(context, params.id), params.snapshotId),
  "POST /v1/fleets/{id}/workspace/reconcile": ({ context, params }) =>
    remountWorkspaces(context, findLiveFleet(context, params.id)),
};
