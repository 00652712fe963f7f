import * as v from "valibot";
import { LIMITS } from "../base/names.ts";
import { Budget } from "./budget.ts";
import type { ExecResult } from "./exec.ts";
import { FLEET_ACTIONS, FLEET_ID, FLEET_LIMITS, type FleetAction } from "./fleet-names.ts";
import { Command, Env, Text } from "./sandbox.ts";
import type { Usage } from "./usage.ts";

const between = (min: number, max: number) => v.pipe(v.number(), v.integer(), v.minValue(min), v.maxValue(max));
const Ceiling = v.optional(v.pipe(v.number(), v.minValue(0)));
const Names = v.optional(v.array(Text));

export const FleetId = v.pipe(v.string(), v.regex(FLEET_ID.pattern, `must be ${FLEET_ID.expected}`));
export const Concurrency = between(1, FLEET_LIMITS.concurrent);
export const Role = v.picklist(["coordinator", "worker"]);

export const listOf = <Item extends v.GenericSchema>(item: Item) =>
  v.pipe(
    v.array(item),
    v.minLength(1, "must not be empty"),
    v.maxLength(FLEET_LIMITS.machines, `must hold at most ${FLEET_LIMITS.machines}`),
  );

export const FleetPolicy = v.strictObject({
  maxMachines: Ceiling,
  maxConcurrentCreates: v.optional(Concurrency),
  maxTotalCpu: Ceiling,
  maxTotalMemoryMb: Ceiling,
  maxTotalStorageMb: Ceiling,
  maxTotalAccelerators: Ceiling,
  allowAccelerators: v.optional(v.boolean()),
  maxLifetimeSeconds: v.optional(between(1, Math.floor(LIMITS.timeoutMs / 1000))),
  maxSpendUsd: Budget.entries.maxUsd,
  allowedDrivers: Names,
  allowedEnvironments: Names,
  allowedTemplateIds: Names,
});
export type FleetPolicy = v.InferOutput<typeof FleetPolicy>;

/** POST /v1/fleets records sandboxes that exist already. `budget` is ours. */
export const RecordFleet = v.strictObject({
  id: FleetId,
  machines: listOf(
    v.strictObject({
      machineId: FleetId,
      sandboxId: Text,
      role: v.optional(Role),
      status: v.optional(Text),
      environment: v.optional(Text),
      driverType: v.optional(Text),
    }),
  ),
  status: v.optional(Text),
  metadata: v.optional(v.record(v.string(), v.unknown())),
  workspace: v.optional(v.strictObject({ mode: v.literal("isolated", "must be isolated") })),
  policy: v.optional(FleetPolicy),
  /** Our engine reads these from the sandboxes instead. */
  resources: v.optional(v.record(v.string(), v.nullable(v.number()))),
  maxConcurrentCreates: v.optional(Concurrency),
  parent: v.optional(v.strictObject({ fleetId: FleetId, agentId: v.optional(FleetId) })),
  budget: v.optional(Budget),
});
export type RecordFleet = v.InferOutput<typeof RecordFleet>;
export type Machine = RecordFleet["machines"][number];

export const Dispatch = v.object({
  type: v.literal("exec"),
  command: Command,
  machines: v.optional(listOf(FleetId)),
  cwd: v.optional(Text),
  env: v.optional(Env),
  timeoutMs: v.optional(between(100, FLEET_LIMITS.execTimeoutMs)),
  maxConcurrent: v.optional(Concurrency),
  retry: v.optional(v.object({ attempts: between(1, 5) })),
});
export type Dispatch = v.InferOutput<typeof Dispatch>;

export const MintToken = v.strictObject({
  actions: v.optional(v.pipe(v.array(v.picklist(FLEET_ACTIONS)), v.minLength(1)), ["list", "read"]),
  ttlMinutes: v.optional(between(1, FLEET_LIMITS.tokenMinutes), 60),
});
export type MintToken = v.InferOutput<typeof MintToken>;

export interface FleetToken {
  token: string;
  expiresAt: number;
  fleetId: string;
  actions: FleetAction[];
}

/** A total is null when some machine has no such limit. */
export interface FleetResources {
  machines: number;
  totalCpu: number | null;
  totalMemoryMb: number | null;
  totalStorageMb: number | null;
  totalAccelerators: number;
  maxLifetimeSeconds?: number;
}

/** The cap's books. With no cap, `spentUsd` is the cost of the fleet's own turns. */
export interface Spend {
  capUsd: number | null;
  spentUsd: number | null;
  inFlightUsd: number;
  reservedForChildrenUsd: number;
  remainingUsd: number | null;
}

/** Fields after `resources` are ours. */
export interface Fleet extends Pick<RecordFleet, "id" | "metadata" | "parent" | "policy" | "workspace"> {
  status: "running" | "degraded" | "failed";
  machines: (Machine & { fleetId: string; createdAt: string; updatedAt: string })[];
  createdAt: string;
  updatedAt: string;
  resources: FleetResources;
  /** The run that made it. */
  runId?: string;
  expiresAt?: string;
  cancelledAt?: string;
  budgetId?: string;
  spend?: Spend;
}

export interface MachineResult {
  machineId: string;
  sandboxId: string;
  ok: boolean;
  durationMs: number;
  result?: ExecResult;
  error?: { message: string; failureClass?: string };
}

export interface Dispatched {
  fleetId: string;
  dispatchId: string;
  type: "exec";
  durationMs: number;
  results: MachineResult[];
}

export interface FleetUsage {
  usage: {
    runningMachines: number;
    failedMachines: number;
    meteredUsage?: { runtimeMs: number; machineRuntimeMs: Record<string, number> };
    commands?: number;
    tokens?: Usage;
    modelCostUsd?: number | null;
  };
  /** Shares from 0 to 1, and null until a command has run. */
  insights: Record<"reliabilityScore" | "parallelismEfficiencyScore" | "failureRate", number | null> & {
    recommendedActions: string[];
  };
}

export interface CostEstimate {
  plan: string;
  currency: "USD";
  hourlyUsd: number | null;
  maxLifetimeSeconds: number | null;
  estimatedMaxLifetimeUsd: number | null;
  requestedResources: FleetResources;
  rates: Record<string, number | undefined> | null;
  computeCostUsd?: number | null;
  modelCostUsd?: number | null;
}

export interface Capability {
  driverType: string;
  sharedWorkspace: boolean;
  accelerators: boolean;
  queueTimings: boolean;
}

export interface Reaped {
  dryRun: boolean;
  expired: number;
  deleted: number;
  fleets: { fleetId: string; expiredAt: string; deleted: boolean; machines: number; kept?: string; error?: string }[];
}

export interface Reconciled {
  dryRun: boolean;
  checked: number;
  orphaned: number;
  removed: number;
  machines: { fleetId: string; machineId: string; sandboxId: string; removed: boolean }[];
}

export interface Cancelled {
  fleetId: string;
  interrupted: number;
  children: string[];
}

export interface WorkspaceSnapshot {
  snapshotId: string;
  createdAt: string;
}

export interface Restored {
  success: boolean;
  fleetId: string;
  snapshotId: string;
  /** Restoring this one gives each machine back what it had. */
  previousSnapshotId?: string;
}

export interface Remounted {
  fleetId: string;
  checked: number;
  orphanedMounts: number;
  machines: { machineId: string; sandboxId: string; mounted: boolean; remounted?: boolean; error?: string }[];
}
