import { status } from "../../../cli/progress.ts";
import { call } from "../../../client/call.ts";
import { clientCommand } from "../../shared/command.ts";
import { FLEET } from "../shared/flags.ts";

export default clientCommand({
  details: "What each machine held is saved first, as another snapshot. Ignored files stay as they are.",
  args: { fleetId: FLEET, snapshotId: { description: "The snapshot's id" } },
  examples: ["tangle fleet workspace restore ci snap_5282e1c7fd97"],
  async run({ args: { fleetId: id, snapshotId }, client }) {
    const params = { id, snapshotId };
    const restored = await call(client, "POST /v1/fleets/{id}/workspace/snapshots/{snapshotId}/restore", { params });
    const previous = restored.previousSnapshotId;
    status.success(`Restored ${snapshotId}`);
    if (previous) status.info(`To undo it: tangle fleet workspace restore ${id} ${previous}`);
    return { data: restored };
  },
});
