import { Hono } from "hono/tiny";
import * as v from "valibot";
import { type Capability, Dispatch, MintToken, RecordFleet } from "../../api/fleet.ts";
import { TangleError } from "../../base/errors.ts";
import type { Driver } from "../../drivers/driver.ts";
import { dispatch } from "../../engine/fleets/dispatch.ts";
import { cancelFleet, deleteFleet, reconcileFleets, recordFleet } from "../../engine/fleets/lifecycle.ts";
import { describeFleet, diffsOf, findFleet, findLiveFleet, runsOf } from "../../engine/fleets/records.ts";
import { mintToken } from "../../engine/fleets/tokens.ts";
import { estimateCost, measureUsage } from "../../engine/fleets/usage.ts";
import { remountWorkspaces, restoreWorkspace, snapshotWorkspace } from "../../engine/fleets/workspace.ts";
import { offeredDrivers } from "../../engine/remote/offers.ts";
import { currentChanges } from "../../engine/sandboxes/applied.ts";
import { findChanges } from "../../engine/store/changes.ts";
import { readConfig } from "../../formats/config-file.ts";
import { reapFleets } from "../../runs/fleet/reap.ts";
import { isOn, type Routes, readBody } from "../http.ts";

export const Sweep = v.object({ dryRun: v.optional(v.boolean(), false) });

function capabilityOf(driver: Driver): Capability {
  const common = { driverType: driver.id, sharedWorkspace: false, queueTimings: false };
  try {
    driver.accept({ resources: { accelerator: { count: 1 } }, network: { mode: "public", allowHosts: [] } });
    return { ...common, accelerators: true };
  } catch {
    return { ...common, accelerators: false };
  }
}

export const fleetRoutes = new Hono<Routes>()
  .basePath("/v1/fleets")
  .post("/", async (call) => {
    const { context } = call.var;
    const request = await readBody(call, RecordFleet);
    const record = recordFleet(context, request, { rates: (await readConfig(context.home)).computeRates });
    return call.json({ fleet: describeFleet(context, record) }, 201);
  })
  .get("/capabilities", ({ var: { context }, json }) => json({ drivers: offeredDrivers(context).map(capabilityOf) }))
  .post("/reap-expired", async (call) =>
    call.json(await reapFleets(call.var.context, (await readBody(call, Sweep)).dryRun)),
  )
  .post("/reconcile", async (call) =>
    call.json(reconcileFleets(call.var.context, (await readBody(call, Sweep)).dryRun)),
  )
  .get("/:id", ({ var: { context }, req, json }) =>
    json({ fleet: describeFleet(context, findFleet(context, req.param("id"))) }),
  )
  .get("/:id/manifest", ({ var: { context }, req, json }) => {
    const { id: fleetId, ...manifest } = describeFleet(context, findFleet(context, req.param("id")));
    return json({ fleetId, ...manifest });
  })
  .delete("/:id", async (call) => {
    const { context, runs } = call.var;
    const fleetId = call.req.param("id");
    const ownRuns = isOn(call, "diffs") ? runsOf(context, fleetId) : [];
    if (ownRuns.length === 0 || context.store.fleets.has(fleetId))
      await deleteFleet(context, findFleet(context, fleetId), isOn(call, "continueOnError"));
    for (const { id } of ownRuns) await runs.remove(context, id);
    return call.json({ success: true, fleetId });
  })
  .post("/:id/dispatch", async (call) => {
    const { context } = call.var;
    const request = await readBody(call, Dispatch);
    return call.json(await dispatch(context, findLiveFleet(context, call.req.param("id")), request));
  })
  .post("/:id/cancel", async ({ var: { context }, req, json }) =>
    json(await cancelFleet(context, findFleet(context, req.param("id")), "somebody ran tangle fleet cancel")),
  )
  .get("/:id/diffs/:agentId", ({ var: { context }, req, json }) => {
    const { id, agentId } = req.param();
    const changesId = diffsOf(context, id).find(({ name }) => name === agentId)?.changesId;
    if (changesId) return json(currentChanges(context.store, findChanges(context, changesId)));
    throw new TangleError("NOT_FOUND", `Fleet ${id} kept no diff of ${agentId}`, {
      cause: "one is kept for each agent that changed files in a `fleet run --from`",
    });
  })
  .get("/:id/usage", ({ var: { context }, req, json }) =>
    json(measureUsage(context, findFleet(context, req.param("id")))),
  )
  .get("/:id/cost", async ({ var: { context }, req, json }) => {
    const { computeRates } = await readConfig(context.home);
    return json({ estimate: estimateCost(context, findFleet(context, req.param("id")), computeRates) });
  })
  .post("/:id/token", async (call) => {
    const { context } = call.var;
    const request = await readBody(call, MintToken);
    return call.json(mintToken(context, findLiveFleet(context, call.req.param("id")).id, request));
  })
  .post("/:id/workspace/snapshots", async ({ var: { context }, req, json }) =>
    json({ success: true, snapshot: await snapshotWorkspace(context, findLiveFleet(context, req.param("id"))) }),
  )
  .post("/:id/workspace/snapshots/:snapshotId/restore", async ({ var: { context }, req, json }) =>
    json(await restoreWorkspace(context, findLiveFleet(context, req.param("id")), req.param("snapshotId"))),
  )
  .post("/:id/workspace/reconcile", async ({ var: { context }, req, json }) =>
    json(await remountWorkspaces(context, findLiveFleet(context, req.param("id")))),
  );
