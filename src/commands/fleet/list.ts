import { flag, usageError } from "../../cli/flags.ts";
import { formatAge } from "../../cli/format.ts";
import { listing } from "../../cli/progress.ts";
import { machineTable } from "../../cli/views/fleet.ts";
import { call } from "../../client/call.ts";
import { clientCommand } from "../shared/command.ts";
import { FLEET } from "./shared/flags.ts";

export default clientCommand({
  details: "With no id it lists the fleets. `--json` prints an array. A stopped machine starts again when it is used.",
  args: { fleetId: { ...FLEET, optional: true } },
  flags: {
    status: flag.enum(
      "status",
      ["pending", "provisioning", "running", "stopped", "failed", "expired", "deleted"],
      "Only machines in this state",
    ),
  },
  examples: ["tangle fleet list", "tangle fleet list ci --status running"],
  check({ args, flags }) {
    if (flags.status && args.fleetId === undefined) throw usageError("--status needs a fleet's id");
  },
  async run({ args, flags, client }) {
    if (args.fleetId === undefined) {
      const { fleets } = await call(client, "GET /v1/fleets");
      const rows = fleets.map(({ id, status, machines, createdAt }) => [
        id,
        status,
        machines.length,
        formatAge(createdAt),
      ]);
      return listing(
        fleets,
        ["ID", "STATUS", "MACHINES", "CREATED"],
        rows,
        "No fleets. Make one with: tangle fleet create",
      );
    }
    const { fleet } = await call(client, "GET /v1/fleets/{id}", { params: { id: args.fleetId } });
    const machines = fleet.machines.filter((machine) => !flags.status || machine.status === flags.status);
    return { data: machines, text: machineTable(machines) };
  },
});
