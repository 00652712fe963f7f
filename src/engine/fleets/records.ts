import type { Fleet, FleetResources, Machine, Spend } from "../../api/fleet.ts";
import { addCost, type Cost, noCost, sumCosts } from "../../api/usage.ts";
import { TangleError } from "../../base/errors.ts";
import type { Engine } from "../engine.ts";
import type { FleetRecord } from "../store/fleets.ts";
import type { RunRecord, RunResultRecord } from "../store/runs.ts";
import type { SandboxRecord } from "../store/store.ts";
import { gpusOf } from "../store/usage.ts";

export type FleetEngine = Pick<Engine, "store" | "pool" | "ledger">;

/** The runs that have used this fleet id, oldest first. They outlive their fleets. */
export const runsOf = ({ store }: FleetEngine, fleetId: string): RunRecord[] =>
  store.runs.find("WHERE kind = 'fleet' AND doc ->> '$.state.fleetId' = ? ORDER BY rowid", fleetId);

/** The diffs that those runs saved, which keep the id taken. */
export const diffsOf = (engine: FleetEngine, fleetId: string): RunResultRecord[] =>
  runsOf(engine, fleetId)
    .flatMap(({ id }) => engine.store.runResults.where("runId", id))
    .filter(({ diff }) => diff?.files);

export function findFleet({ store }: Pick<Engine, "store">, id: string): FleetRecord {
  const record = store.fleets.get(id);
  if (!record) throw new TangleError("NOT_FOUND", `There is no fleet ${id}`);
  return record;
}

export const hasExpired = ({ expiresAt }: FleetRecord): boolean =>
  expiresAt !== undefined && Date.parse(expiresAt) <= Date.now();

/** For work that would start its machines. */
export function findLiveFleet(engine: FleetEngine, id: string): FleetRecord {
  const record = findFleet(engine, id);
  if (!hasExpired(record)) return record;
  throw new TangleError("INVALID_STATE", `Fleet ${id} has expired`, {
    cause: `its lifetime ended at ${record.expiresAt}`,
    fix: "tangle fleet reap",
  });
}

export const childrenOf = ({ store }: FleetEngine, { id }: FleetRecord): FleetRecord[] =>
  store.fleets.all().filter(({ parent }) => parent?.fleetId === id);

export function sandboxOf({ store }: Pick<Engine, "store">, { machineId, sandboxId }: Machine): SandboxRecord {
  const sandbox = store.sandboxes.get(sandboxId);
  if (sandbox) return sandbox;
  throw new TangleError("NOT_FOUND", `The sandbox of ${machineId} has been deleted`, { fix: "tangle fleet reconcile" });
}

export const sandboxesOf = ({ store }: FleetEngine, { machines }: FleetRecord): SandboxRecord[] =>
  machines.flatMap(({ sandboxId }) => store.sandboxes.get(sandboxId) ?? []);

export function resourcesOf(engine: FleetEngine, record: FleetRecord): FleetResources {
  const limits = sandboxesOf(engine, record).map(({ template }) => template.resources);
  const total = (key: "cpuCores" | "memoryMB" | "diskGB"): number | null =>
    limits.map((limit) => limit[key] ?? null).reduce(addCost, 0);
  const diskGB = total("diskGB");
  return {
    machines: limits.length,
    totalCpu: total("cpuCores"),
    totalMemoryMb: total("memoryMB"),
    totalStorageMb: diskGB && diskGB * 1024,
    totalAccelerators: limits.reduce((sum, limit) => sum + gpusOf(limit), 0),
    maxLifetimeSeconds: record.policy?.maxLifetimeSeconds,
  };
}

export const modelUseOf = ({ store }: FleetEngine, { machines }: FleetRecord): Cost =>
  machines.flatMap(({ sandboxId }) => store.executions.where("sandboxId", sandboxId)).reduce(sumCosts, noCost());

export function spendOf(engine: FleetEngine, record: FleetRecord): Spend {
  const budgetOf = ({ budgetId }: FleetRecord) =>
    budgetId && engine.ledger.has(budgetId) ? engine.ledger.describe(budgetId) : undefined;
  const budget = budgetOf(record);
  if (!budget || budget.total.usd === null) {
    const spentUsd = modelUseOf(engine, record).costUsd;
    return { capUsd: null, spentUsd, inFlightUsd: 0, reservedForChildrenUsd: 0, remainingUsd: null };
  }
  const forChildren = childrenOf(engine, record).reduce((sum, child) => sum + (budgetOf(child)?.total.usd ?? 0), 0);
  return {
    capUsd: budget.total.usd,
    spentUsd: budget.spent.usd,
    inFlightUsd: Math.max(0, Number((budget.reserved.usd - forChildren).toFixed(9))),
    reservedForChildrenUsd: forChildren,
    remainingUsd: budget.free.usd,
  };
}

export function describeFleet(engine: FleetEngine, record: FleetRecord): Fleet {
  const { snapshots, commands, ...shown } = record;
  const { id: fleetId, createdAt, updatedAt } = record;
  const statusOf = (sandboxId: string): string => {
    if (engine.pool.expiry(sandboxId)) return "running";
    return engine.store.sandboxes.get(sandboxId) ? "stopped" : "deleted";
  };
  const stamps = { fleetId, createdAt, updatedAt };
  const machines = record.machines.map((machine) => ({ ...machine, status: statusOf(machine.sandboxId), ...stamps }));
  const lost = machines.filter(({ status }) => status === "deleted").length;
  const status = lost === 0 ? "running" : lost < machines.length ? "degraded" : "failed";
  return { ...shown, status, machines, resources: resourcesOf(engine, record), spend: spendOf(engine, record) };
}
