import { FLEET_LIMITS } from "../../api/fleet-names.ts";
import { TangleError } from "../../base/errors.ts";
import { plural } from "../../base/format.ts";
import { HARNESS_IDS } from "../../base/names.ts";
import { command } from "../../cli/command.ts";
import { type Flags, flagName } from "../../cli/flags.ts";
import { createSpinner, status } from "../../cli/progress.ts";
import { machineTable } from "../../cli/views/fleet.ts";
import { connect } from "../../client/client.ts";
import { createFleet } from "../../client/create-fleet.ts";
import { BUDGET_FLAGS } from "../shared/budget.ts";
import { backendOf, ENV, SECONDS } from "../shared/flags.ts";
import { RESOURCE_FLAGS } from "../shared/resources.ts";
import { checkSourceFlags, sourceRequest } from "../shared/source.ts";
import { NEW_FLEET_FLAGS, showProgress } from "./shared/flags.ts";
import { planFleet } from "./shared/plan.ts";

const UNHONOURED_FLAGS = {
  gpuProvider: { type: "string", value: "provider", description: "Refused: who to lease GPUs from" },
  gpuWorkerImage: { type: "string", value: "image", description: "Refused: the image of a leased GPU's worker" },
  gpuEnv: { ...ENV, variadic: true, description: "Refused: that worker's variables" },
  gpuMaxSpendUsd: { ...BUDGET_FLAGS.maxSpendUsd, description: "Refused: the most that a lease may cost" },
  gpuMaxLifetime: { ...SECONDS, description: "Refused: the longest that a lease may last" },
  gpuIdleTimeout: { ...SECONDS, description: "Refused: how long a lease may go unused" },
} as const satisfies Flags;

export default command({
  details: [
    "Machines are made in parallel. If one fails, or you press Ctrl-C, all are removed. Resource flags apply to each machine. `--json` prints `{fleetId, machines}`.",
  ],
  flags: {
    count: {
      type: "integer",
      value: "n",
      min: 1,
      max: FLEET_LIMITS.machines,
      default: 1,
      description: "How many workers",
    },
    coordinator: { type: "boolean", description: "Add a coordinator to the workers" },
    spec: {
      type: "string",
      value: "file.json",
      description: "Read the fleet from a file, whose machines replace --count",
    },
    ...NEW_FLEET_FLAGS,
    ...RESOURCE_FLAGS,
    backend: { type: "enum", value: "harness", options: HARNESS_IDS, description: "The agent that prompts there use" },
    workspace: {
      type: "enum",
      value: "mode",
      options: ["isolated"],
      default: "isolated",
      description: "Each machine has files of its own",
    },
    maxSpendUsd: { ...BUDGET_FLAGS.maxSpendUsd, description: "Cap its child fleets, and its estimated compute cost" },
    maxLifetime: { ...SECONDS, description: "Stop the machines after this long, and let `fleet reap` delete them" },
    ...UNHONOURED_FLAGS,
  },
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
  async run({ flags, ...context }) {
    const { fleetId: id, count, coordinator, maxSpendUsd, maxLifetime: maxLifetimeSeconds } = flags;
    const spec = flags.spec ? await (await import("./shared/files.ts")).readFleetSpec(flags.spec) : {};
    const machine = {
      ...sourceRequest(flags),
      backend: backendOf(flags.backend, undefined),
    };
    const plan = planFleet({ id, count, coordinator, machine, policy: { maxSpendUsd, maxLifetimeSeconds } }, spec);
    using spinner = createSpinner();
    const { id: fleetId, machines } = await createFleet(connect(context), plan, showProgress(spinner));
    status.success(`Created fleet ${fleetId} with ${plural(machines.length, "machine")}`);
    return { data: { fleetId, machines }, text: machineTable(machines) };
  },
});
