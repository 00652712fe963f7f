import * as v from "valibot";
import { Text } from "../base/validate.ts";
import { Budget } from "./budget.ts";
import { Changes } from "./changes.ts";
import { ExecResult } from "./exec.ts";
import { FLEET_ACTIONS, FLEET_ID, FLEET_LIMITS } from "./fleet-names.ts";
import { Findings } from "./intelligence.ts";
import type { Routes } from "./route.ts";
import { Command, Env } from "./sandbox.ts";
import {
  CostUsd,
  JsonObject,
  MaybeText,
  matching,
  QuerySwitch,
  Seconds,
  Strings,
  Success,
  Usage,
  wholeNumber,
} from "./schemas.ts";

const Ceiling = v.optional(v.pipe(v.number(), v.minValue(0)));
const Names = v.optional(v.array(Text));

export const FleetId = matching(FLEET_ID);
export const Concurrency = wholeNumber(1, FLEET_LIMITS.concurrent);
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
  maxLifetimeSeconds: v.optional(Seconds),
  maxSpendUsd: Budget.entries.maxUsd,
  allowedDrivers: Names,
  allowedEnvironments: Names,
  /** No machine of ours is made from a template id, so none can break this. */
  allowedTemplateIds: Names,
});
export type FleetPolicy = v.InferOutput<typeof FleetPolicy>;

const Machine = v.strictObject({
  machineId: FleetId,
  sandboxId: Text,
  role: v.optional(Role),
  status: v.optional(Text),
  environment: v.optional(Text),
  driverType: v.optional(Text),
});
export type Machine = v.InferOutput<typeof Machine>;

/** Its sandboxes exist already. `budget` is ours. */
export const RecordFleet = v.strictObject({
  id: FleetId,
  machines: listOf(Machine),
  status: v.optional(Text),
  metadata: v.optional(JsonObject),
  workspace: v.optional(v.strictObject({ mode: v.literal("isolated", "must be isolated") })),
  policy: v.optional(FleetPolicy),
  /** Our engine reads these from the sandboxes instead. */
  resources: v.optional(v.record(v.string(), v.nullable(v.number()))),
  maxConcurrentCreates: v.optional(Concurrency),
  parent: v.optional(v.strictObject({ fleetId: FleetId, agentId: v.optional(FleetId) })),
  budget: v.optional(Budget),
});
export type RecordFleet = v.InferOutput<typeof RecordFleet>;

const Dispatch = v.object({
  type: v.literal("exec"),
  command: Command,
  machines: v.optional(listOf(FleetId)),
  cwd: v.optional(Text),
  env: v.optional(Env),
  timeoutMs: v.optional(wholeNumber(100, FLEET_LIMITS.execTimeoutMs)),
  maxConcurrent: v.optional(Concurrency),
  retry: v.optional(v.object({ attempts: wholeNumber(1, 5) })),
});
export type Dispatch = v.InferOutput<typeof Dispatch>;

const MintToken = v.strictObject({
  actions: v.optional(v.pipe(v.array(v.picklist(FLEET_ACTIONS)), v.minLength(1)), ["list", "read"]),
  ttlMinutes: v.optional(wholeNumber(1, FLEET_LIMITS.tokenMinutes), 60),
});
export type MintToken = v.InferOutput<typeof MintToken>;

const Sweep = v.object({ dryRun: v.optional(v.boolean(), false) });

const NumberOrNull = v.nullable(v.number());
const MachineIds = { machineId: v.string(), sandboxId: v.string() };
const Times = { createdAt: v.string(), updatedAt: v.string() };

const FleetToken = v.object({
  token: v.string(),
  expiresAt: v.number(),
  fleetId: v.string(),
  actions: v.array(v.picklist(FLEET_ACTIONS)),
});
export type FleetToken = v.InferOutput<typeof FleetToken>;

/** A total is null when some machine has no such limit. */
const FleetResources = v.object({
  machines: v.number(),
  totalCpu: NumberOrNull,
  totalMemoryMb: NumberOrNull,
  totalStorageMb: NumberOrNull,
  totalAccelerators: v.number(),
  maxLifetimeSeconds: v.optional(v.number()),
});
export type FleetResources = v.InferOutput<typeof FleetResources>;

/** With no cap, `spentUsd` is the cost of the fleet's own turns. */
const Spend = v.object({
  capUsd: NumberOrNull,
  spentUsd: CostUsd,
  inFlightUsd: v.number(),
  reservedForChildrenUsd: v.number(),
  remainingUsd: NumberOrNull,
});
export type Spend = v.InferOutput<typeof Spend>;

/** Fields after `resources` are ours. */
const Fleet = v.object({
  ...v.pick(RecordFleet, ["id", "metadata", "parent", "policy", "workspace"]).entries,
  status: v.picklist(["running", "degraded", "failed"]),
  machines: v.array(v.object({ ...Machine.entries, fleetId: v.string(), ...Times })),
  ...Times,
  resources: FleetResources,
  /** The run that made it. */
  runId: MaybeText,
  expiresAt: MaybeText,
  cancelledAt: MaybeText,
  budgetId: MaybeText,
  spend: v.optional(Spend),
});
export type Fleet = v.InferOutput<typeof Fleet>;

const MachineResult = v.object({
  ...MachineIds,
  ok: v.boolean(),
  durationMs: v.number(),
  result: v.optional(ExecResult),
  error: v.optional(v.object({ message: v.string(), failureClass: MaybeText })),
});
export type MachineResult = v.InferOutput<typeof MachineResult>;

/** A machine's event has all the time that it has run. */
const FleetTrace = v.object({
  fleetId: v.string(),
  exportedAt: v.string(),
  events: v.array(
    v.object({ type: v.picklist(["machine", "exec"]), ...MachineIds, status: v.string(), durationMs: v.number() }),
  ),
});
export type FleetTrace = v.InferOutput<typeof FleetTrace>;

const OBSERVED = { trace: FleetTrace, intelligence: Findings };

const Dispatched = v.object({
  fleetId: v.string(),
  dispatchId: v.string(),
  type: v.literal("exec"),
  durationMs: v.number(),
  results: v.array(MachineResult),
});
export type Dispatched = v.InferOutput<typeof Dispatched>;

const FleetUsage = v.object({
  usage: v.object({
    runningMachines: v.number(),
    failedMachines: v.number(),
    meteredUsage: v.optional(v.object({ runtimeMs: v.number(), machineRuntimeMs: v.record(v.string(), v.number()) })),
    commands: v.optional(v.number()),
    tokens: v.optional(Usage),
    modelCostUsd: v.optional(CostUsd),
  }),
  /** Shares from 0 to 1, and null until a command has run. */
  insights: v.object({
    ...v.entriesFromList(["reliabilityScore", "parallelismEfficiencyScore", "failureRate"], NumberOrNull),
    recommendedActions: Strings,
  }),
});
export type FleetUsage = v.InferOutput<typeof FleetUsage>;

const CostEstimate = v.object({
  plan: v.string(),
  currency: v.literal("USD"),
  hourlyUsd: CostUsd,
  maxLifetimeSeconds: NumberOrNull,
  estimatedMaxLifetimeUsd: CostUsd,
  requestedResources: FleetResources,
  rates: v.nullable(v.record(v.string(), v.optional(v.number()))),
  computeCostUsd: v.optional(CostUsd),
  modelCostUsd: v.optional(CostUsd),
});
export type CostEstimate = v.InferOutput<typeof CostEstimate>;

const Capability = v.object({
  driverType: v.string(),
  ...v.entriesFromList(["sharedWorkspace", "accelerators", "queueTimings"], v.boolean()),
});
export type Capability = v.InferOutput<typeof Capability>;

const ExpiredFleet = v.object({
  fleetId: v.string(),
  expiredAt: v.string(),
  deleted: v.boolean(),
  machines: v.number(),
  /** The work that deleting it would lose. */
  kept: MaybeText,
  error: MaybeText,
});
const Reaped = v.object({
  dryRun: v.boolean(),
  expired: v.number(),
  deleted: v.number(),
  fleets: v.array(ExpiredFleet),
});
export type Reaped = v.InferOutput<typeof Reaped>;

const Reconciled = v.object({
  dryRun: v.boolean(),
  ...v.entriesFromList(["checked", "orphaned", "removed"], v.number()),
  machines: v.array(v.object({ fleetId: v.string(), ...MachineIds, removed: v.boolean() })),
});
export type Reconciled = v.InferOutput<typeof Reconciled>;

const Cancelled = v.object({ fleetId: v.string(), interrupted: v.number(), children: Strings });
export type Cancelled = v.InferOutput<typeof Cancelled>;

const WorkspaceSnapshot = v.object({ snapshotId: v.string(), createdAt: v.string() });
export type WorkspaceSnapshot = v.InferOutput<typeof WorkspaceSnapshot>;

const Restored = v.object({
  ...Success.entries,
  fleetId: v.string(),
  snapshotId: v.string(),
  /** Restoring this one gives each machine back what it had. */
  previousSnapshotId: MaybeText,
});
export type Restored = v.InferOutput<typeof Restored>;

const Remounted = v.object({
  fleetId: v.string(),
  checked: v.number(),
  orphanedMounts: v.number(),
  machines: v.array(
    v.object({ ...MachineIds, mounted: v.boolean(), remounted: v.optional(v.boolean()), error: MaybeText }),
  ),
});
export type Remounted = v.InferOutput<typeof Remounted>;

export const FLEET_ROUTES = {
  "POST /v1/fleets": {
    summary: "Record sandboxes as a fleet",
    tokenAction: "create",
    body: RecordFleet,
    reply: v.object({ fleet: Fleet }),
    status: 201,
  },
  "GET /v1/fleets": { summary: "List fleets", reply: v.object({ fleets: v.array(Fleet) }) },
  "GET /v1/fleets/capabilities": {
    summary: "List the runtimes on offer",
    reply: v.object({ drivers: v.array(Capability) }),
  },
  "POST /v1/fleets/reap-expired": {
    summary: "Delete the expired fleets that hold no unapplied work",
    body: Sweep,
    reply: Reaped,
  },
  "POST /v1/fleets/reconcile": { summary: "Forget machines whose sandboxes are gone", body: Sweep, reply: Reconciled },
  "GET /v1/fleets/{id}": { summary: "Get a fleet", tokenAction: "list", reply: v.object({ fleet: Fleet }) },
  "GET /v1/fleets/{id}/manifest": {
    summary: "Get a fleet's manifest",
    tokenAction: "read",
    reply: v.object({ fleetId: v.string(), ...v.omit(Fleet, ["id"]).entries }),
  },
  "GET /v1/fleets/{id}/usage": {
    summary: "Get a fleet's machine time, tokens and failures",
    tokenAction: "read",
    reply: v.object({ ...FleetUsage.entries, ...OBSERVED }),
  },
  "GET /v1/fleets/{id}/cost": {
    summary: "Estimate a fleet's cost",
    tokenAction: "read",
    reply: v.object({ estimate: CostEstimate }),
  },
  "DELETE /v1/fleets/{id}": {
    summary: "Delete a fleet and its machines, and with `diffs` its run",
    tokenAction: "delete",
    query: { diffs: QuerySwitch, continueOnError: QuerySwitch },
    reply: v.object({ ...Success.entries, fleetId: v.string() }),
  },
  "POST /v1/fleets/{id}/dispatch": {
    summary: "Run a command on a fleet's machines",
    tokenAction: "exec",
    body: Dispatch,
    reply: v.object({ ...Dispatched.entries, ...OBSERVED }),
  },
  "POST /v1/fleets/{id}/cancel": {
    summary: "Interrupt a fleet's agents and its child fleets",
    tokenAction: "write",
    reply: Cancelled,
  },
  "GET /v1/fleets/{id}/diffs/{agentId}": { summary: "Get the changes that an agent of its run made", reply: Changes },
  // No token may call this, so none can make another.
  "POST /v1/fleets/{id}/token": {
    summary: "Make a token that reaches only this fleet",
    body: MintToken,
    reply: FleetToken,
  },
  "POST /v1/fleets/{id}/workspace/snapshots": {
    summary: "Save the leading machine's workspace",
    tokenAction: "write",
    reply: v.object({ ...Success.entries, snapshot: WorkspaceSnapshot }),
  },
  "POST /v1/fleets/{id}/workspace/snapshots/{snapshotId}/restore": {
    summary: "Lay a snapshot on every machine",
    tokenAction: "write",
    reply: Restored,
  },
  "POST /v1/fleets/{id}/workspace/reconcile": {
    summary: "Mount the workspaces that are missing",
    tokenAction: "write",
    reply: Remounted,
  },
} satisfies Routes;
