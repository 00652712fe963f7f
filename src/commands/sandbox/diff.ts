import { command } from "../../cli/command.ts";
import { writeBytes, writeText } from "../../cli/output.ts";
import { status } from "../../cli/progress.ts";
import { isTerminal, STDOUT, styleFor } from "../../cli/terminal.ts";
import { colourPatch, diffstat } from "../../cli/views/changes.ts";
import { captureChanges, readPatch } from "../../client/changes.ts";
import { connect } from "../../client/client.ts";
import { BOX } from "../shared/flags.ts";

export default command({
  details: [
    "Compares the workspace with what it started from, committed or not. Redirected, the output is a patch for `git apply`, binary files included. `--json` lists the files and their counts, without the patch.",
  ],
  args: { box: BOX },
  flags: { stat: { type: "boolean", description: "Show only the files and how many lines changed" } },
  examples: ["tangle sandbox diff my-box --stat", "tangle sandbox diff my-box > work.patch"],
  async run({ args, flags, ...context }) {
    const client = connect(context);
    const changes = await captureChanges(client, args.box);
    if (context.globals.json) return { data: changes };
    for (const note of changes.notes ?? []) status.warn(note);
    if (changes.files.length === 0) {
      status.info("No files changed");
    } else if (flags.stat) {
      return { data: changes, text: diffstat(changes, styleFor(STDOUT)) };
    } else if (isTerminal(STDOUT)) {
      for await (const text of colourPatch(readPatch(client, changes), styleFor(STDOUT))) writeText(STDOUT, text);
    } else {
      for await (const bytes of readPatch(client, changes)) await writeBytes(STDOUT, bytes, context.signal);
    }
    return { data: changes };
  },
});
