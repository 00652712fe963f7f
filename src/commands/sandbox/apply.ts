import { command } from "../../cli/command.ts";
import { captureChanges } from "../../client/changes.ts";
import { connect } from "../../client/client.ts";
import { APPLY_FLAGS, bringChanges } from "../shared/changes.ts";
import { BOX } from "../shared/flags.ts";

export default command({
  details: [
    "The changes go to the folder that the sandbox was made from, or else the current one. If they conflict with your own, nothing is written and the files are named.",
  ],
  args: { box: BOX },
  flags: APPLY_FLAGS,
  examples: ["tangle sandbox apply my-box", "tangle sandbox apply my-box --branch agent/fix-tests"],
  async run({ args, flags, ...context }) {
    const client = connect(context);
    return bringChanges(client, await captureChanges(client, args.box), flags);
  },
});
