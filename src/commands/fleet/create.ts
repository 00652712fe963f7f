import { FLEET_LIMITS, workerId } from "../../api/fleet-names.ts";
import type { CreateSandboxInput } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { definedIn } from "../../base/fields.ts";
import { plural } from "../../base/format.ts";
import { type Flags, flag, flagName } from "../../cli/flags.ts";
import { createSpinner, status } from "../../cli/progress.ts";
import { machineTable } from "../../cli/views/fleet.ts";
import { createFleet, type PlannedMachine } from "../../client/create-fleet.ts";
import { clientCommand } from "../shared/command.ts";
import { addDefaults } from "../shared/defaults.ts";
import { BUDGET_FLAGS, backendOf, ENV, harnessFlag, RESOURCE_FLAGS, SECONDS } from "../shared/flags.ts";
import { checkSourceFlags, sourceRequest } from "../shared/source.ts";
import type { FleetSpec, MachineSpec } from "./shared/files.ts";
import { NEW_FLEET_FLAGS, showProgress } from "./shared/flags.ts";

const UNHONOURED_FLAGS = {
  gpuProvider: flag.string("provider", "Refused: who to lease GPUs from"),
  gpuWorkerImage: flag.string("image", "Refused: the image of a leased GPU's worker"),
  gpuEnv: { ...ENV, variadic: true, description: "Refused: that worker's variables" },
  gpuMaxSpendUsd: { ...BUDGET_FLAGS.maxSpendUsd, description: "Refused: the most that a lease may cost" },
  gpuMaxLifetime: { ...SECONDS, description: "Refused: the longest that a lease may last" },
  gpuIdleTimeout: { ...SECONDS, description: "Refused: how long a lease may go unused" },
} as const satisfies Flags;

function layer(under: CreateSandboxInput, over: CreateSandboxInput): CreateSandboxInput {
  const merged = (["resources", "env", "metadata", "backend"] as const)
    .filter((key) => under[key] && over[key])
    .map((key) => [key, { ...under[key], ...definedIn(over[key]) }]);
  return { ...under, ...definedIn(over), ...Object.fromEntries(merged) };
}

/** The spec's machines replace the counted ones. A machine's own fields come before flags, and those before `defaults`. */
function planMachines(
  spec: FleetSpec,
  fromFlags: CreateSandboxInput,
  count: number,
  hasCoordinator: boolean,
): PlannedMachine[] {
  const common = layer(spec.defaults ?? {}, fromFlags);
  const counted = Array.from({ length: count }, (_, index): MachineSpec => ({ machineId: workerId(index) }));
  const listed = spec.machines ?? spec.workers ?? counted;
  const lacksLead = hasCoordinator && !listed.some(({ role }) => role === "coordinator");
  const lead = spec.coordinator ?? (lacksLead ? { machineId: "coordinator" } : undefined);
  const specs: MachineSpec[] = lead ? [{ ...lead, role: "coordinator" }, ...listed] : listed;
  return specs.map(({ machineId, role = "worker", ...own }) => ({ machineId, role, request: layer(common, own) }));
}

export default clientCommand({
  details:
    "Machines are made in parallel. If one fails, or you press Ctrl-C, all are removed. Resource flags apply to each machine. `--json` prints `{fleetId, machines}`.",
  flags: {
    count: flag.integer("n", [1, FLEET_LIMITS.machines], "How many workers", { default: 1 }),
    coordinator: flag.boolean("Add a coordinator to the workers"),
    spec: flag.string("file.json", "Read the fleet from a file, whose machines replace --count"),
    ...NEW_FLEET_FLAGS,
    ...RESOURCE_FLAGS,
    backend: harnessFlag("harness", "The agent that prompts there use"),
    workspace: flag.enum("mode", ["isolated"], "Each machine has files of its own", { default: "isolated" }),
    maxSpendUsd: { ...BUDGET_FLAGS.maxSpendUsd, description: "Cap its child fleets, and its estimated compute cost" },
    maxLifetime: { ...SECONDS, description: "Stop the machines after this long, and let `fleet reap` delete them" },
    ...UNHONOURED_FLAGS,
  },
  defaults: (flags, given) => (given.has("spec") ? undefined : addDefaults(flags, given)),
  examples: ["tangle fleet create --count 4 --from .", "tangle fleet create --spec fleet.json --max-lifetime 3600"],
  check({ flags, typed }) {
    checkSourceFlags(flags);
    const refused = Object.keys(UNHONOURED_FLAGS).filter((key) => typed.has(key));
    if (refused.length === 0) return;
    throw new TangleError("UNSUPPORTED", `No runtime can honour ${refused.map(flagName).join(", ")}`, {
      cause: "none leases GPUs",
      nextStep: "Leave it out. For GPUs of your own, use --runtime docker or kubernetes with --accelerator-count.",
    });
  },
  async run({ flags, client }) {
    const { maxSpendUsd, maxLifetime: maxLifetimeSeconds } = flags;
    const spec: FleetSpec = flags.spec ? await (await import("./shared/files.ts")).readFleetSpec(flags.spec) : {};
    const { metadata, parent, maxConcurrentCreates } = spec;
    const machine = { ...sourceRequest(flags), backend: backendOf(flags.backend, undefined) };
    const policy = { ...spec.policy, ...definedIn({ maxSpendUsd, maxLifetimeSeconds }) };
    const maxUsd = maxSpendUsd ?? spec.budgetUsd ?? policy.maxSpendUsd;
    const plan = {
      id: flags.fleetId ?? spec.fleetId,
      machines: planMachines(spec, machine, flags.count, flags.coordinator),
      budget: maxUsd ? { maxUsd } : undefined,
      ...{ policy, metadata, parent, maxConcurrentCreates },
    };
    using spinner = createSpinner();
    const { id: fleetId, machines } = await createFleet(client, plan, showProgress(spinner));
    status.success(`Created fleet ${fleetId} with ${plural(machines.length, "machine")}`);
    return { data: { fleetId, machines }, text: machineTable(machines) };
  },
});
