import { flag } from "../../cli/flags.ts";
import { machineTable } from "../../cli/views/fleet.ts";
import { call } from "../../client/call.ts";
import { clientCommand } from "../shared/command.ts";
import { FLEET } from "./shared/flags.ts";

export default clientCommand({
  details: "`--json` prints an array. A stopped machine starts again when it is used.",
  args: { fleetId: FLEET },
  flags: {
    status: flag.enum(
      "status",
      ["pending", "provisioning", "running", "stopped", "failed", "expired", "deleted"],
      "Only machines in this state",
    ),
  },
  examples: ["tangle fleet list ci --status running"],
  async run({ args, flags, client }) {
    const { fleet } = await call(client, "GET /v1/fleets/{id}", { params: { id: args.fleetId } });
    const machines = fleet.machines.filter((machine) => !flags.status || machine.status === flags.status);
    return { data: machines, text: machineTable(machines) };
  },
});
