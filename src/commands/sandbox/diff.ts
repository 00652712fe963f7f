import { captureChanges } from "../../client/changes.ts";
import { DIFF_FLAGS, showChanges } from "../shared/changes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";

export default clientCommand({
  details:
    "Compares the workspace with what it started from, committed or not. Redirected, the output is a patch for `git apply`, binary files included. `--json` lists the files and their counts, without the patch.",
  args: { box: BOX },
  flags: DIFF_FLAGS,
  examples: ["tangle sandbox diff my-box --stat", "tangle sandbox diff my-box > work.patch"],
  async run({ args, flags, client, globals, signal }) {
    const changes = await captureChanges(client, args.box);
    return showChanges(client, changes, { stat: flags.stat, json: globals.json, signal });
  },
});
