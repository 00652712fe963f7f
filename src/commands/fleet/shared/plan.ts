import type { FleetPolicy } from "../../../api/fleet.ts";
import { workerId } from "../../../api/fleet-names.ts";
import type { CreateSandboxInput } from "../../../api/sandbox.ts";
import type { FleetPlan, PlannedMachine } from "../../../client/create-fleet.ts";
import { givenFields } from "../../shared/flags.ts";
import type { FleetSpec, MachineSpec } from "./files.ts";

export interface Wanted {
  id?: string;
  count: number;
  coordinator: boolean;
  machine: CreateSandboxInput;
  policy: FleetPolicy;
}

function layer(under: CreateSandboxInput, over: CreateSandboxInput): CreateSandboxInput {
  const merged = (["resources", "env", "metadata", "backend"] as const)
    .filter((key) => under[key] && over[key])
    .map((key) => [key, { ...under[key], ...givenFields(over[key]) }]);
  return { ...under, ...givenFields(over), ...Object.fromEntries(merged) };
}

/** The spec's machines replace the counted ones. A machine's own fields come before flags, and those before `defaults`. */
export function planFleet(wanted: Wanted, spec: FleetSpec = {}): FleetPlan {
  const common = layer(spec.defaults ?? {}, wanted.machine);
  const counted = Array.from({ length: wanted.count }, (_, index): MachineSpec => ({ machineId: workerId(index) }));
  const listed = spec.machines ?? spec.workers ?? counted;
  const lacksLead = wanted.coordinator && !listed.some(({ role }) => role === "coordinator");
  const lead = spec.coordinator ?? (lacksLead ? { machineId: "coordinator" } : undefined);
  const specs: MachineSpec[] = lead ? [{ ...lead, role: "coordinator" }, ...listed] : listed;
  const policy = { ...spec.policy, ...givenFields(wanted.policy) };
  const maxUsd = wanted.policy.maxSpendUsd ?? spec.budgetUsd ?? policy.maxSpendUsd;
  return {
    id: wanted.id ?? spec.fleetId,
    machines: specs.map(
      ({ machineId, role = "worker", ...own }): PlannedMachine => ({ machineId, role, request: layer(common, own) }),
    ),
    policy,
    budget: maxUsd ? { maxUsd } : undefined,
    metadata: spec.metadata,
    parent: spec.parent,
    maxConcurrentCreates: spec.maxConcurrentCreates,
  };
}
