import { shellQuote } from "../../base/shell.ts";
import { createSpinner } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import { locateRuntime } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";
import { SNAPSHOT } from "./shared/arguments.ts";

export default clientCommand({
  details:
    "The sandbox is first saved as it is, so a revert can be taken back. Its processes are ended, unless you name paths.",
  args: {
    box: BOX,
    snapshot: SNAPSHOT,
    paths: { description: "Only these files or folders of the workspace", optional: true, rest: "only after --" },
  },
  examples: [
    "tangle snapshot revert my-box snap_4f9a01c2d3e5",
    "tangle snapshot revert my-box snap_4f9a01c2d3e5 -- src",
  ],
  async run({ args: { box, snapshot, paths }, client }) {
    using spinner = createSpinner();
    spinner.show("Reverting");
    const params = { sandboxId: (await locateRuntime(client, box)).id, snapshotId: snapshot };
    const body = paths.length > 0 ? { paths } : {};
    const data = await call(client, "POST /v1/sandboxes/{sandboxId}/snapshots/{snapshotId}/restore", { params, body });
    const undo =
      data.undoSnapshotId && `. To take that back: tangle snapshot revert ${shellQuote(box)} ${data.undoSnapshotId}`;
    return { data, done: `Reverted to ${snapshot}${undo ?? ""}` };
  },
});
