import { command } from "../../cli/command.ts";
import { machineTable } from "../../cli/views/fleet.ts";
import { call } from "../../client/call.ts";
import { connect } from "../../client/client.ts";
import { FLEET } from "./shared/flags.ts";

export default command({
  details: ["`--json` prints an array. A stopped machine starts again when it is used."],
  args: { fleetId: FLEET },
  flags: {
    status: {
      type: "enum",
      value: "status",
      options: ["pending", "provisioning", "running", "stopped", "failed", "expired", "deleted"],
      description: "Only machines in this state",
    },
  },
  examples: ["tangle fleet list ci --status running"],
  async run({ args, flags, ...context }) {
    const { fleet } = await call(connect(context), "GET /v1/fleets/{id}", { params: { id: args.fleetId } });
    const machines = fleet.machines.filter((machine) => !flags.status || machine.status === flags.status);
    return { data: machines, text: machineTable(machines) };
  },
});
