import { command } from "../../cli/command.ts";
import { plural } from "../../cli/format.ts";
import { status } from "../../cli/progress.ts";
import { revealPath } from "../../cli/sanitise.ts";
import { appliedLine } from "../../cli/views/changes.ts";
import { applyChanges, branchChanges, captureChanges } from "../../client/changes.ts";
import { connect } from "../../client/client.ts";
import { resolveUserPath } from "../../contract/user-file.ts";
import { BOX } from "../shared/flags.ts";

export default command({
  details: [
    "The changes go to the folder that the sandbox was made from, or else the current one. If they conflict with your own, nothing is written and the files are named.",
  ],
  args: { box: BOX },
  flags: {
    branch: {
      type: "string",
      value: "name",
      description: "Make this branch, with the agent's commits, and leave the working tree alone",
    },
    to: { type: "string", value: "dir", description: "Apply to this folder instead" },
  },
  examples: ["tangle sandbox apply my-box", "tangle sandbox apply my-box --branch agent/fix-tests"],
  async run({ args, flags: { branch, to }, ...context }) {
    const client = connect(context);
    const changes = await captureChanges(client, args.box);
    for (const note of changes.notes ?? []) status.warn(note);
    const target = to && resolveUserPath(to);
    if (branch) {
      const made = await branchChanges(client, changes, branch, target);
      status.success(`Made branch ${branch} in ${made.target}, with ${plural(made.commits, "commit")}`);
      for (const note of made.notes) status.info(note);
      return { data: { branch, ...made, changes } };
    }
    const applied = await applyChanges(client, changes, target);
    status.success(appliedLine(applied));
    return { data: { ...applied, changes }, text: applied.files.map((path) => `  ${revealPath(path)}`).join("\n") };
  },
});
