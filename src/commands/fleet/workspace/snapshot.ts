import { oneLine } from "../../../cli/sanitise.ts";
import { call } from "../../../client/call.ts";
import { clientCommand } from "../../shared/command.ts";
import { FLEET } from "../shared/flags.ts";

export default clientCommand({
  details:
    "Saves the files of the coordinator, or else of the first machine, and prints the snapshot's id. Ignored files are left out.",
  args: { fleetId: FLEET },
  examples: ["tangle fleet workspace snapshot ci"],
  async run({ args, client }) {
    const taken = await call(client, "POST /v1/fleets/{id}/workspace/snapshots", { params: { id: args.fleetId } });
    return { data: taken, text: oneLine(taken.snapshot.snapshotId) };
  },
});
