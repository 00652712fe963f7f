import { command } from "../../../cli/command.ts";
import { status } from "../../../cli/progress.ts";
import { call } from "../../../client/call.ts";
import { connect } from "../../../client/client.ts";
import { FLEET } from "../shared/flags.ts";

export default command({
  details: ["What each machine held is saved first, as another snapshot. Ignored files stay as they are."],
  args: { fleetId: FLEET, snapshotId: { description: "The snapshot's id" } },
  examples: ["tangle fleet workspace restore ci snap_5282e1c7fd97"],
  async run({ args, ...context }) {
    const restored = await call(connect(context), "POST /v1/fleets/{id}/workspace/snapshots/{snapshotId}/restore", {
      params: { id: args.fleetId, snapshotId: args.snapshotId },
    });
    status.success(`Restored ${args.snapshotId}`);
    if (restored.previousSnapshotId)
      status.info(`To undo it: tangle fleet workspace restore ${args.fleetId} ${restored.previousSnapshotId}`);
    return { data: restored };
  },
});
