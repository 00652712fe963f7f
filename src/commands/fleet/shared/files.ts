// The files that `fleet create --spec` and `fleet run --agents` read.

import * as v from "valibot";
import { Budget } from "../../../api/budget.ts";
import { Concurrency, FleetId, FleetPolicy, listOf, RecordFleet, Role } from "../../../api/fleet.ts";
import { AgentTask } from "../../../api/fleet-run.ts";
import { Harness } from "../../../api/harness.ts";
import { CreateSandbox } from "../../../api/sandbox.ts";
import { Text, validate, validateWhole } from "../../../base/validate.ts";
import { readUserJson, resolveUserPath } from "../../../formats/user-file.ts";

// The source is given by --from, since it would be unclear what a path in the file is relative to.
const { name, source, ...machineFields } = CreateSandbox.entries;

const MachineSpec = v.strictObject({ ...machineFields, machineId: FleetId, role: v.optional(Role) });
export type MachineSpec = v.InferOutput<typeof MachineSpec>;

const areDistinct = (ids: (string | undefined)[]): boolean => new Set(ids).size === ids.length;

export const FleetSpec = v.pipe(
  v.strictObject({
    ...v.pick(RecordFleet, ["metadata", "workspace", "parent"]).entries,
    fleetId: v.optional(FleetId),
    defaults: v.optional(v.strictObject(machineFields)),
    machines: v.optional(listOf(MachineSpec)),
    coordinator: v.optional(v.strictObject({ ...machineFields, machineId: v.optional(FleetId, "coordinator") })),
    workers: v.optional(listOf(MachineSpec)),
    policy: v.optional(FleetPolicy),
    budgetUsd: Budget.entries.maxUsd,
    maxConcurrentCreates: v.optional(Concurrency),
    cleanupOnFailure: v.optional(v.literal(true, "must be true: a fleet is made whole or not at all")),
  }),
  v.check(({ machines, workers }) => !(machines && workers), "give machines or workers, not both"),
  v.check(
    ({ machines = [], workers = [], coordinator = [] }) =>
      areDistinct([machines, workers, coordinator].flat().map(({ machineId }) => machineId)),
    "two machines have the same machineId",
  ),
);
export type FleetSpec = v.InferOutput<typeof FleetSpec>;

export const SavedProfileRef = v.strictObject({
  profileId: FleetId,
  revision: v.optional(v.pipe(v.number(), v.integer(), v.minValue(1))),
});

const AgentSpec = v.strictObject({
  agentId: v.optional(FleetId),
  task: v.optional(AgentTask),
  harness: v.optional(Harness),
  model: v.optional(Text),
  /** A profile or a `SavedProfileRef`, checked when it is resolved. */
  profile: v.optional(v.record(v.string(), v.unknown())),
  placement: v.optional(v.picklist(["shared", "dedicated"])),
});
export type AgentSpec = v.InferOutput<typeof AgentSpec>;

export const agentIdOf = ({ agentId }: AgentSpec, index: number): string => agentId ?? `agent-${index}`;

const AgentSpecs = v.pipe(
  listOf(AgentSpec),
  v.check((agents) => areDistinct(agents.map(agentIdOf)), "two agents have the same agentId"),
);

export const readFleetSpec = async (path: string): Promise<FleetSpec> =>
  validateWhole(FleetSpec, await readUserJson(resolveUserPath(path)), "FILE_INVALID", `${path} is not a valid fleet`);

export const readAgentSpecs = async (path: string): Promise<AgentSpec[]> =>
  validate(AgentSpecs, await readUserJson(resolveUserPath(path)), "FILE_INVALID", `${path} is not a list of agents`);
