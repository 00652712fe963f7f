import { flag } from "../../cli/flags.ts";
import { formatSize } from "../../cli/format.ts";
import { createSpinner } from "../../cli/progress.ts";
import { oneLine } from "../../cli/sanitise.ts";
import { call } from "../../client/call.ts";
import { locateRuntime } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { ALWAYS_WAITS, BOX } from "../shared/flags.ts";

export default clientCommand({
  details:
    "Prints the snapshot's id. It holds every file, ignored ones and git's too, and no running process. It stays until you delete it, even after its sandbox.",
  args: { box: BOX },
  flags: { tags: flag.string("tag", "Labels to know it by", { variadic: true }), wait: ALWAYS_WAITS },
  examples: ["tangle snapshot create my-box --tags before-upgrade"],
  async run({ args, flags: { tags }, client }) {
    using spinner = createSpinner();
    spinner.show("Saving");
    const params = { sandboxId: (await locateRuntime(client, args.box)).id };
    const saved = await call(client, "POST /v1/sandboxes/{sandboxId}/snapshots", { params, body: { tags } });
    const done = `Saved ${formatSize(saved.sizeBytes ?? 0)}${saved.location ? `, and copied to ${saved.location}` : ""}`;
    return { data: saved, text: oneLine(saved.snapshotId), done };
  },
});
