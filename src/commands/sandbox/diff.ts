import { command } from "../../cli/command.ts";
import { captureChanges } from "../../client/changes.ts";
import { connect } from "../../client/client.ts";
import { DIFF_FLAGS, showChanges } from "../shared/changes.ts";
import { BOX } from "../shared/flags.ts";

export default command({
  details: [
    "Compares the workspace with what it started from, committed or not. Redirected, the output is a patch for `git apply`, binary files included. `--json` lists the files and their counts, without the patch.",
  ],
  args: { box: BOX },
  flags: DIFF_FLAGS,
  examples: ["tangle sandbox diff my-box --stat", "tangle sandbox diff my-box > work.patch"],
  async run({ args, flags, ...context }) {
    const client = connect(context);
    const changes = await captureChanges(client, args.box);
    return showChanges(client, changes, { stat: flags.stat, json: context.globals.json, signal: context.signal });
  },
});
