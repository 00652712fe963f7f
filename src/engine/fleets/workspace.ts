import type { Changes } from "../../api/changes.ts";
import type { Machine, Remounted, Restored, WorkspaceSnapshot } from "../../api/fleet.ts";
import { FLEET_CONCURRENCY } from "../../api/fleet-names.ts";
import { mapBounded } from "../../base/bounded.ts";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import type { SandboxContext } from "../engine.ts";
import { captureSandbox, restoreChanges } from "../sandboxes/operations.ts";
import type { FleetRecord } from "../store/fleets.ts";
import { findFleet, sandboxOf } from "./records.ts";

async function capture(context: SandboxContext, fleetId: string, machine: Machine): Promise<Changes> {
  const changes = await captureSandbox(context, sandboxOf(context, machine));
  context.store.changes.update(changes.id, { fleetId });
  return changes;
}

function addSnapshot(engine: SandboxContext, fleetId: string, changes: Record<string, string>): WorkspaceSnapshot {
  const snapshot = { snapshotId: newId("snap"), createdAt: new Date().toISOString() };
  const snapshots = [...findFleet(engine, fleetId).snapshots, { ...snapshot, changes }];
  engine.store.fleets.update(fleetId, { snapshots });
  return snapshot;
}

export async function snapshotWorkspace(
  context: SandboxContext,
  { id, machines }: FleetRecord,
): Promise<WorkspaceSnapshot> {
  const lead = machines.find(({ role }) => role === "coordinator") ?? (machines[0] as Machine);
  const changes = await capture(context, id, lead);
  return addSnapshot(context, id, Object.fromEntries(machines.map(({ machineId }) => [machineId, changes.id])));
}

/** Nothing is replaced until every machine's own state has been saved. */
export async function restoreWorkspace(
  context: SandboxContext,
  record: FleetRecord,
  snapshotId: string,
): Promise<Restored> {
  const { store } = context;
  const { id: fleetId } = record;
  const wanted = record.snapshots.find((snapshot) => snapshot.snapshotId === snapshotId);
  const steps = await mapBounded(record.machines, FLEET_CONCURRENCY, async (machine) => {
    const target = store.changes.get(wanted?.changes[machine.machineId] ?? "");
    if (!target) throw new TangleError("NOT_FOUND", `Fleet ${fleetId} has no snapshot ${snapshotId}`);
    if (store.executions.where("sandboxId", machine.sandboxId).some(({ status }) => status === "running")) {
      throw new TangleError("IN_PROGRESS", `An agent or a terminal is at work on ${machine.machineId}`, {
        nextStep: "Wait for it or end it, as what it wrote during the restore would be lost.",
      });
    }
    const saved = await capture(context, fleetId, machine);
    if (saved.base === target.changes.base) return { machine, target, saved };
    throw new TangleError("INVALID_STATE", `${machine.machineId} began from other files than the snapshot did`);
  });
  const undo = Object.fromEntries(steps.map(({ machine, saved }) => [machine.machineId, saved.id]));
  const previousSnapshotId = addSnapshot(context, fleetId, undo).snapshotId;
  await mapBounded(steps, FLEET_CONCURRENCY, ({ machine, target }) =>
    restoreChanges(context, sandboxOf(context, machine), target),
  ).catch((thrown) => {
    throw new TangleError("INVALID_STATE", "The snapshot did not reach every machine", {
      cause: TangleError.from(thrown).summary,
      nextStep: "Try again, or put back what the machines had.",
      fix: `tangle fleet workspace restore ${fleetId} ${previousSnapshotId}`,
    });
  });
  return { success: true, fleetId, snapshotId, previousSnapshotId };
}

export async function remountWorkspaces(context: SandboxContext, record: FleetRecord): Promise<Remounted> {
  const machines: Remounted["machines"] = await mapBounded(record.machines, FLEET_CONCURRENCY, async (machine) => {
    const { machineId, sandboxId } = machine;
    const remounted = !context.pool.expiry(sandboxId);
    try {
      await context.pool.use(sandboxOf(context, machine), context.caller, async () => {});
      return { machineId, sandboxId, mounted: true, remounted };
    } catch (thrown) {
      return { machineId, sandboxId, mounted: false, error: TangleError.from(thrown).summary };
    }
  });
  const orphanedMounts = machines.filter(({ mounted }) => !mounted).length;
  return { fleetId: record.id, checked: machines.length, orphanedMounts, machines };
}
