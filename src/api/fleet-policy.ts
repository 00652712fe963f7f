import { TangleError } from "../base/errors.ts";
import { formatCost } from "../base/format.ts";
import type { Budget } from "./budget.ts";
import { DEFAULT_ENVIRONMENT } from "./environment.ts";
import type { FleetPolicy, Spend } from "./fleet.ts";
import type { CreateSandboxInput } from "./sandbox.ts";

type Asked = Pick<CreateSandboxInput, "resources" | "runtime" | "environment">;

export const policyBreach = (rule: keyof FleetPolicy, cause: string): TangleError =>
  new TangleError("VALIDATION_ERROR", `The fleet breaks its policy's ${rule}`, { cause });

/** Says early what the parent's budget would refuse only once the child's machines had been made. */
export function checkParentCovers(parentId: string, spend: Spend | undefined, budget: Budget | undefined): void {
  const leftUsd = spend?.remainingUsd ?? Number.POSITIVE_INFINITY;
  if ((budget?.maxUsd ?? 0) <= leftUsd) return;
  throw new TangleError("BUDGET_EXHAUSTED", `Fleet ${parentId} has only ${formatCost(leftUsd)} left`, {
    nextStep: "Ask for less, or wait for what its other children leave unspent.",
  });
}

export const fleetIdTaken = (id: string, what: string): TangleError =>
  new TangleError("CONFLICT", what, {
    nextStep: "Choose another --fleet-id, or delete that one.",
    fix: `tangle fleet delete ${id} --diffs`,
  });

/** A machine with no limit of some kind could pass any ceiling on it, so it counts as infinite. */
export function checkFleetPolicy(policy: FleetPolicy, machines: readonly Asked[]): void {
  const total = (share: (resources: NonNullable<Asked["resources"]>) => number | undefined): number =>
    machines.reduce((sum, { resources = {} }) => sum + (share(resources) ?? Number.POSITIVE_INFINITY), 0);
  const accelerators = total(({ accelerator }) => (accelerator ? (accelerator.count ?? 1) : 0));
  const totals = [
    ["maxMachines", machines.length],
    ["maxTotalCpu", Number(total(({ cpuCores }) => cpuCores).toFixed(6))],
    ["maxTotalMemoryMb", total(({ memoryMB }) => memoryMB)],
    ["maxTotalStorageMb", total(({ diskGB }) => diskGB) * 1024],
    ["maxTotalAccelerators", accelerators],
  ] as const;
  for (const [rule, asked] of totals) {
    if (asked <= (policy[rule] ?? asked)) continue;
    const cause = Number.isFinite(asked) ? `it asks for ${asked}, over ${policy[rule]}` : "a machine has no such limit";
    throw policyBreach(rule, cause);
  }
  if (policy.allowAccelerators === false && accelerators > 0) throw policyBreach("allowAccelerators", "it has GPUs");
  for (const { runtime, environment = DEFAULT_ENVIRONMENT } of machines) {
    if (runtime && policy.allowedDrivers?.includes(runtime) === false)
      throw policyBreach("allowedDrivers", `${runtime} is not among them`);
    if (policy.allowedEnvironments?.includes(environment) === false)
      throw policyBreach("allowedEnvironments", `${environment} is not among them`);
  }
}
