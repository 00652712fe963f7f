import { Hono } from "hono/tiny";
import * as v from "valibot";
import { type Capability, Dispatch, FleetId, MintToken, RecordFleet } from "../../api/fleet.ts";
import type { Driver } from "../../drivers/driver.ts";
import { dispatch } from "../../engine/fleets/dispatch.ts";
import { cancelFleet, deleteFleet, reapFleets, reconcileFleets, recordFleet } from "../../engine/fleets/lifecycle.ts";
import { describeFleet, findFleet, findLiveFleet, ownerOf } from "../../engine/fleets/records.ts";
import { mintToken } from "../../engine/fleets/tokens.ts";
import { estimateCost, measureUsage } from "../../engine/fleets/usage.ts";
import { keepChanges, remountWorkspaces, restoreWorkspace, snapshotWorkspace } from "../../engine/fleets/workspace.ts";
import { offeredDrivers } from "../../engine/remote/offers.ts";
import { readConfig } from "../../formats/config-file.ts";
import { isOn, type Routes, readBody } from "../http.ts";

export const Sweep = v.object({ dryRun: v.optional(v.boolean(), false) });
export const KeepDiff = v.object({ agentId: FleetId, changesId: v.string() });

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
    const record = recordFleet(context, request, (await readConfig(context.home)).computeRates);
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
    const { context } = call.var;
    const fleetId = call.req.param("id");
    const diffs = ownerOf("diffs", fleetId);
    const dropsDiffs = isOn(call, "diffs") && context.store.changes.latest("sandboxId", diffs);
    if (!dropsDiffs || context.store.fleets.get(fleetId))
      await deleteFleet(context, findFleet(context, fleetId), isOn(call, "continueOnError"));
    if (dropsDiffs) context.store.changes.deleteWhere("sandboxId", diffs);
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
  .post("/:id/diffs", async (call) => {
    const { context } = call.var;
    const { agentId, changesId } = await readBody(call, KeepDiff);
    return call.json(keepChanges(context, findFleet(context, call.req.param("id")), agentId, changesId));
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
