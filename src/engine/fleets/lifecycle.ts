// Recording, cancelling and deleting fleets.

import type { Cancelled, Machine, Reaped, Reconciled, RecordFleet } from "../../api/fleet.ts";
import { FLEET_CONCURRENCY } from "../../api/fleet-names.ts";
import { checkFleetPolicy, fleetIdTaken, policyBreach } from "../../api/fleet-policy.ts";
import { mapBounded } from "../../base/bounded.ts";
import { TangleError } from "../../base/errors.ts";
import { formatCost } from "../../base/format.ts";
import { newId } from "../../base/ids.ts";
import type { Engine, SandboxContext } from "../engine.ts";
import { deleteSandbox } from "../sandboxes/operations.ts";
import { findSandbox } from "../sandboxes/records.ts";
import { unappliedWorkIn } from "../sandboxes/unapplied.ts";
import type { FleetRecord } from "../store/fleets.ts";
import { childrenOf, diffsOf, type FleetEngine, findLiveFleet, hasExpired, sandboxesOf } from "./records.ts";
import { estimateCost, type Rates } from "./usage.ts";

type Canceller = FleetEngine & Pick<Engine, "turns">;
type FleetContext = Canceller & SandboxContext;

/** Checks the sandboxes that were made and not the request, since only they say which runtime each one got. */
function checkPolicy(engine: FleetEngine, record: FleetRecord, rates: Rates): void {
  const { policy = {} } = record;
  const templates = sandboxesOf(engine, record).map(({ template }) => template);
  checkFleetPolicy(policy, templates);
  const most = estimateCost(engine, record, rates).estimatedMaxLifetimeUsd;
  if (most !== null && most > (policy.maxSpendUsd ?? most))
    throw policyBreach("maxSpendUsd", `its machines would cost ${formatCost(most)} over their lifetime`);
}

/** For each fleet run in progress, by its id: cancels it, and resolves once its agents' diffs are saved. */
export const runCancellers = new Map<string, (cause: string) => Promise<void>>();

/** A run's own diffs do not keep it from making its fleet again. */
export function checkIdIsFree(engine: FleetEngine, id: string, runId?: string): void {
  if (engine.store.fleets.has(id)) throw fleetIdTaken(id, `There is already a fleet ${id}`);
  if (diffsOf(engine, id).some((diff) => diff.runId !== runId)) throw fleetIdTaken(id, `Fleet ${id} left diffs`);
}

export function recordFleet(
  engine: FleetEngine,
  request: RecordFleet,
  { rates, runId }: { rates?: Rates; runId?: string },
): FleetRecord {
  const { id, metadata = {}, policy, parent, budget } = request;
  checkIdIsFree(engine, id, runId);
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
    ...{ id, runId, machines, metadata, policy, parent, createdAt },
    updatedAt: createdAt,
    workspace: { mode: "isolated" },
    expiresAt: lifetime ? new Date(Date.now() + lifetime * 1000).toISOString() : undefined,
    budgetId: budget || parentId ? (runId ?? newId("bud")) : undefined,
    snapshots: [],
    commands: { run: 0, failed: 0, busyMs: 0, slotMs: 0 },
  };
  checkPolicy(engine, record, rates);
  engine.store.transaction(() => {
    if (runId && engine.ledger.has(runId)) engine.ledger.delete(runId);
    if (record.budgetId) engine.ledger.open({ id: record.budgetId, parentId }, budget ?? {});
    engine.store.fleets.put(record);
  });
  return record;
}

export async function cancelFleet(engine: Canceller, record: FleetRecord, cause: string): Promise<Cancelled> {
  engine.store.fleets.update(record.id, { cancelledAt: new Date().toISOString() });
  const [own, below] = await Promise.all([
    Promise.all(record.machines.map(({ sandboxId }) => engine.turns.cancel(sandboxId, cause))),
    Promise.all(childrenOf(engine, record).map((child) => cancelFleet(engine, child, cause))),
    // This stops the turns that have yet to begin.
    record.runId && runCancellers.get(record.runId)?.(cause),
  ]);
  return {
    fleetId: record.id,
    interrupted: [...own, ...below.map(({ interrupted }) => interrupted)].reduce((sum, count) => sum + count, 0),
    children: below.flatMap(({ fleetId, children }) => [fleetId, ...children]),
  };
}

export function forgetFleet(engine: FleetEngine, record: FleetRecord): void {
  const { store, ledger } = engine;
  store.transaction(() => {
    const { budgetId, runId } = record;
    // A run that is resumed must know what it has spent.
    if (budgetId && ledger.has(budgetId)) ledger[runId ? "close" : "delete"](budgetId);
    // A later fleet may take this id, and is no parent of theirs.
    for (const child of childrenOf(engine, record)) store.fleets.update(child.id, { parent: undefined });
    store.fleetTokens.deleteWhere("fleetId", record.id);
    store.changes.deleteWhere("fleetId", record.id);
    store.fleets.delete(record.id);
  });
}

/** The record stays while any machine does, so that deleting can be tried again. */
export async function deleteFleet(context: FleetContext, record: FleetRecord, continueOnError: boolean): Promise<void> {
  const cause = `fleet ${record.id} was deleted`;
  await cancelFleet(context, record, cause);
  const failures: string[] = [];
  await mapBounded(sandboxesOf(context, record), FLEET_CONCURRENCY, async (sandbox) => {
    if (failures.length > 0 && !continueOnError) return;
    await deleteSandbox(context, sandbox, cause).catch((thrown) =>
      failures.push(`${sandbox.id}: ${TangleError.from(thrown).summary}`),
    );
  });
  if (failures.length === 0) return forgetFleet(context, record);
  throw new TangleError("INVALID_STATE", `Fleet ${record.id} was not wholly deleted`, {
    cause: failures.join("\n"),
    fix: `tangle fleet delete ${record.id} --continue-on-error`,
  });
}

export function reconcileFleets(engine: FleetEngine, dryRun: boolean): Reconciled {
  const orphans: Reconciled["machines"] = [];
  let checked = 0;
  for (const record of engine.store.fleets.all()) {
    const { machines, gone = [] } = Object.groupBy(record.machines, ({ sandboxId }) =>
      engine.store.sandboxes.has(sandboxId) ? "machines" : "gone",
    );
    checked += record.machines.length;
    for (const { machineId, sandboxId } of gone)
      orphans.push({ fleetId: record.id, machineId, sandboxId, removed: !dryRun });
    if (dryRun || gone.length === 0) continue;
    if (machines) engine.store.fleets.update(record.id, { machines, updatedAt: new Date().toISOString() });
    else forgetFleet(engine, record);
  }
  return { dryRun, checked, orphaned: orphans.length, removed: dryRun ? 0 : orphans.length, machines: orphans };
}

async function reasonToKeep(context: FleetContext, record: FleetRecord, dryRun: boolean): Promise<string | undefined> {
  const { store, pool } = context;
  for (const sandbox of sandboxesOf(context, record)) {
    if (!dryRun) await pool.stopIfIdle(sandbox.id);
    const work = await unappliedWorkIn(context, sandbox);
    if (work) return `${sandbox.name}: ${work}`;
  }
  const sandboxes = sandboxesOf(context, record);
  const started = sandboxes.find(({ id }) => !pool.isStopped(id));
  if (started) return `${started.name} is running`;
  // After a workspace restore, the work that it replaced is only in a snapshot.
  const saved = sandboxes.flatMap(({ id }) => store.changes.where("sandboxId", id));
  const applied = new Set(saved.filter(({ taken }) => taken).map(({ changes }) => changes.result));
  const snapshots = store.changes.where("fleetId", record.id);
  const holdsWork = snapshots.some(({ changes }) => changes.files.length > 0 && !applied.has(changes.result));
  return holdsWork ? "a workspace snapshot has changes that were not applied" : undefined;
}

/** Deletes the fleets that have expired, unless that would lose work. */
export async function reapFleets(context: FleetContext, dryRun: boolean): Promise<Reaped> {
  const fleets: Reaped["fleets"] = [];
  for (const record of context.store.fleets.all().filter(hasExpired)) {
    const kept = await reasonToKeep(context, record, dryRun);
    const goes = !dryRun && !kept;
    let error: string | undefined;
    if (goes) await deleteFleet(context, record, true).catch((thrown) => (error = TangleError.from(thrown).summary));
    const { id: fleetId, expiresAt: expiredAt = "", machines } = record;
    fleets.push({ fleetId, expiredAt, deleted: goes && !error, machines: machines.length, kept, error });
  }
  return { dryRun, expired: fleets.length, deleted: fleets.filter(({ deleted }) => deleted).length, fleets };
}
