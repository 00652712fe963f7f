import type { Cancelled, Machine, Reaped, Reconciled, RecordFleet } from "../../api/fleet.ts";
import { FLEET_CONCURRENCY } from "../../api/fleet-names.ts";
import { mapBounded } from "../../base/bounded.ts";
import { TangleError } from "../../base/errors.ts";
import type { Context, Engine } from "../engine.ts";
import { findSandbox } from "../sandboxes/records.ts";
import { newId } from "../store/store.ts";
import { endTerminals } from "../terminals/index.ts";
import { checkPolicy } from "./policy.ts";
import { childrenOf, type FleetRecord, findLiveFleet, hasExpired, ownerOf, sandboxesOf } from "./records.ts";
import type { Rates } from "./usage.ts";

function checkIdIsFree({ store }: Engine, id: string): void {
  if (!store.fleets.get(id) && !store.changes.latest("sandboxId", ownerOf("diffs", id))) return;
  throw new TangleError("CONFLICT", `There is already a fleet ${id}, or diffs that it left`, {
    nextStep: "Choose another --fleet-id, or delete that one.",
    fix: `tangle fleet delete ${id} --diffs`,
  });
}

export function recordFleet(engine: Engine, request: RecordFleet, rates: Rates): FleetRecord {
  const { id, metadata = {}, policy, parent, budget } = request;
  checkIdIsFree(engine, id);
  const machines = request.machines.map(({ machineId, sandboxId, role = "worker" }): Machine => {
    const sandbox = findSandbox(engine, sandboxId);
    const { runtime: driverType, environment } = sandbox.template;
    return { machineId, sandboxId: sandbox.id, role, driverType, environment };
  });
  for (const key of ["machineId", "sandboxId"] as const) {
    if (new Set(machines.map((machine) => machine[key])).size < machines.length)
      throw new TangleError("VALIDATION_ERROR", `Two machines have the same ${key}`);
  }
  const parentId = parent && findLiveFleet(engine, parent.fleetId).budgetId;
  const createdAt = new Date().toISOString();
  const lifetime = policy?.maxLifetimeSeconds;
  const record: FleetRecord = {
    ...{ id, machines, metadata, policy, parent, createdAt },
    updatedAt: createdAt,
    workspace: { mode: "isolated" },
    expiresAt: lifetime ? new Date(Date.now() + lifetime * 1000).toISOString() : undefined,
    budgetId: budget || parentId ? newId("bud") : undefined,
    snapshots: [],
    commands: { run: 0, failed: 0, busyMs: 0, slotMs: 0 },
  };
  checkPolicy(engine, record, rates);
  engine.store.transaction(() => {
    if (record.budgetId) engine.ledger.open({ id: record.budgetId, parentId }, budget ?? {});
    engine.store.fleets.put(record);
  });
  return record;
}

export async function cancelFleet(engine: Engine, record: FleetRecord, cause: string): Promise<Cancelled> {
  // A run watches for this, so a turn that has yet to begin is stopped too.
  engine.store.fleets.update(record.id, { cancelledAt: new Date().toISOString() });
  const [own, below] = await Promise.all([
    Promise.all(record.machines.map(({ sandboxId }) => engine.turns.cancel(sandboxId, cause))),
    Promise.all(childrenOf(engine, record).map((child) => cancelFleet(engine, child, cause))),
  ]);
  return {
    fleetId: record.id,
    interrupted: [...own, ...below.map(({ interrupted }) => interrupted)].reduce((sum, count) => sum + count, 0),
    children: below.flatMap(({ fleetId, children }) => [fleetId, ...children]),
  };
}

function dropRecord(engine: Engine, record: FleetRecord): void {
  const { store, ledger } = engine;
  store.transaction(() => {
    if (record.budgetId && ledger.has(record.budgetId)) ledger.delete(record.budgetId);
    // A later fleet may take this id, and is no parent of theirs.
    for (const child of childrenOf(engine, record)) store.fleets.update(child.id, { parent: undefined });
    store.fleetTokens.deleteWhere("fleetId", record.id);
    store.changes.deleteWhere("sandboxId", ownerOf("snapshots", record.id));
    store.fleets.delete(record.id);
  });
}

/** The record stays while any machine does, so that deleting can be tried again. */
export async function deleteFleet(context: Context, record: FleetRecord, continueOnError: boolean): Promise<void> {
  const cause = `fleet ${record.id} was deleted`;
  await cancelFleet(context, record, cause);
  const failures: string[] = [];
  await mapBounded(sandboxesOf(context, record), FLEET_CONCURRENCY, async (sandbox) => {
    if (failures.length > 0 && !continueOnError) return;
    try {
      await endTerminals(sandbox.id, cause);
      await context.pool.remove(sandbox, context.caller);
    } catch (thrown) {
      failures.push(`${sandbox.id}: ${TangleError.from(thrown).summary}`);
    }
  });
  if (failures.length === 0) return dropRecord(context, record);
  throw new TangleError("INVALID_STATE", `Fleet ${record.id} was not wholly deleted`, {
    cause: failures.join("\n"),
    fix: `tangle fleet delete ${record.id} --continue-on-error`,
  });
}

export async function reapFleets(context: Context, dryRun: boolean): Promise<Reaped> {
  const fleets: Reaped["fleets"] = [];
  for (const record of context.store.fleets.all().filter(hasExpired)) {
    let error: string | undefined;
    if (!dryRun) await deleteFleet(context, record, true).catch((thrown) => (error = TangleError.from(thrown).summary));
    const { id: fleetId, expiresAt: expiredAt = "", machines } = record;
    fleets.push({ fleetId, expiredAt, deleted: !dryRun && !error, machines: machines.length, error });
  }
  return { dryRun, expired: fleets.length, deleted: fleets.filter(({ deleted }) => deleted).length, fleets };
}

export function reconcileFleets(engine: Engine, dryRun: boolean): Reconciled {
  const orphans: Reconciled["machines"] = [];
  let checked = 0;
  for (const record of engine.store.fleets.all()) {
    const byFate = Object.groupBy(record.machines, ({ sandboxId }) =>
      engine.store.sandboxes.get(sandboxId) ? "machines" : "gone",
    );
    const { machines, gone = [] } = byFate;
    checked += record.machines.length;
    for (const { machineId, sandboxId } of gone)
      orphans.push({ fleetId: record.id, machineId, sandboxId, removed: !dryRun });
    if (dryRun || gone.length === 0) continue;
    if (machines) engine.store.fleets.update(record.id, { machines, updatedAt: new Date().toISOString() });
    else dropRecord(engine, record);
  }
  return { dryRun, checked, orphaned: orphans.length, removed: dryRun ? 0 : orphans.length, machines: orphans };
}
