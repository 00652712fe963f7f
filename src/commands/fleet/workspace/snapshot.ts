import { command } from "../../../cli/command.ts";
import { oneLine } from "../../../cli/sanitise.ts";
import { call } from "../../../client/call.ts";
import { connect } from "../../../client/client.ts";
import { FLEET } from "../shared/flags.ts";

export default command({
  details: [
    "Saves the files of the coordinator, or else of the first machine, and prints the snapshot's id. Ignored files are left out.",
  ],
  args: { fleetId: FLEET },
  examples: ["tangle fleet workspace snapshot ci"],
  async run({ args, ...context }) {
    const taken = await call(connect(context), "POST /v1/fleets/{id}/workspace/snapshots", {
      params: { id: args.fleetId },
    });
    return { data: taken, text: oneLine(taken.snapshot.snapshotId) };
  },
});
