import type { Cancelled, Machine, Reconciled, RecordFleet } from "../../api/fleet.ts";
import { FLEET_CONCURRENCY } from "../../api/fleet-names.ts";
import { fleetIdTaken } from "../../api/fleet-policy.ts";
import { mapBounded } from "../../base/bounded.ts";
import { TangleError } from "../../base/errors.ts";
import type { Context, Engine } from "../engine.ts";
import { findSandbox } from "../sandboxes/records.ts";
import type { FleetRecord } from "../store/fleets.ts";
import { newId } from "../store/store.ts";
import { endTerminals } from "../terminals/index.ts";
import { checkPolicy } from "./policy.ts";
import { childrenOf, diffsOf, findLiveFleet, sandboxesOf } from "./records.ts";
import type { Rates } from "./usage.ts";

/** By run id: cancels the run, and resolves once its agents have stopped and their diffs are saved. */
export const runsAtWork = new Map<string, (cause: string) => Promise<void>>();

/** A run's own diffs do not keep it from making its fleet again. */
export function checkIdIsFree(engine: Engine, id: string, runId?: string): void {
  if (engine.store.fleets.has(id)) throw fleetIdTaken(id, `There is already a fleet ${id}`);
  if (diffsOf(engine, id).some((diff) => diff.runId !== runId)) throw fleetIdTaken(id, `Fleet ${id} left diffs`);
}

export function recordFleet(
  engine: Engine,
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

export async function cancelFleet(engine: Engine, record: FleetRecord, cause: string): Promise<Cancelled> {
  engine.store.fleets.update(record.id, { cancelledAt: new Date().toISOString() });
  const [own, below] = await Promise.all([
    Promise.all(record.machines.map(({ sandboxId }) => engine.turns.cancel(sandboxId, cause))),
    Promise.all(childrenOf(engine, record).map((child) => cancelFleet(engine, child, cause))),
    // This stops the turns that have yet to begin.
    record.runId && runsAtWork.get(record.runId)?.(cause),
  ]);
  return {
    fleetId: record.id,
    interrupted: [...own, ...below.map(({ interrupted }) => interrupted)].reduce((sum, count) => sum + count, 0),
    children: below.flatMap(({ fleetId, children }) => [fleetId, ...children]),
  };
}

export function forgetFleet(engine: Engine, record: FleetRecord): void {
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
  if (failures.length === 0) return forgetFleet(context, record);
  throw new TangleError("INVALID_STATE", `Fleet ${record.id} was not wholly deleted`, {
    cause: failures.join("\n"),
    fix: `tangle fleet delete ${record.id} --continue-on-error`,
  });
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
    else forgetFleet(engine, record);
  }
  return { dryRun, checked, orphaned: orphans.length, removed: dryRun ? 0 : orphans.length, machines: orphans };
}
