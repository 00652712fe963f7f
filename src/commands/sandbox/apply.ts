import { captureChanges } from "../../client/changes.ts";
import { APPLY_FLAGS, bringChanges } from "../shared/changes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";

export default clientCommand({
  details:
    "The changes go to the folder that the sandbox was made from, or else the current one. If they conflict with your own, nothing is written and the files are named.",
  args: { box: BOX },
  flags: APPLY_FLAGS,
  examples: ["tangle sandbox apply my-box", "tangle sandbox apply my-box --branch agent/fix-tests"],
  async run({ args, flags, client }) {
    return bringChanges(client, await captureChanges(client, args.box), flags);
  },
});
