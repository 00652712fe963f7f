import { flag } from "../cli/flags.ts";
import { plural } from "../cli/format.ts";
import { status } from "../cli/progress.ts";
import { revealPath } from "../cli/sanitise.ts";
import { undoApply } from "../client/changes.ts";
import { fileList, sayWaiting } from "./shared/changes.ts";
import { clientCommand } from "./shared/command.ts";

export default clientCommand({
  details:
    "Edits that you made since are kept. If one overlaps what was applied, nothing is written and the files are named. It also rolls back an apply that was interrupted. Run it again to take back the apply before.",
  flags: {
    force: flag.boolean("Undo even during your merge or rebase, or forget an apply that you took back by hand"),
  },
  examples: ["tangle undo"],
  async run({ flags: { force }, client }) {
    const undone = await undoApply(client, ".", { force, onWait: sayWaiting });
    status.success(`Took back the changes to ${plural(undone.files.length, "file")} in ${revealPath(undone.target)}`);
    if (undone.patch) {
      status.warn(
        `Their sandbox is gone or out of reach, so they were saved for 30 days in ${revealPath(undone.patch)}`,
      );
    }
    return { data: undone, text: fileList(undone.files) };
  },
});
