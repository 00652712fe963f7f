import { flag } from "../../cli/flags.ts";
import { findTerminal } from "../../client/terminals.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";
import { openTerminal } from "../shared/interactive.ts";

export default clientCommand({
  details:
    "The screen comes back as it was, and Ctrl-] detaches again. With `--json`, or with no terminal to attach, it prints the links instead.",
  args: { box: BOX },
  flags: { session: flag.string("id", "Which one, when several are running") },
  examples: ["tangle agent attach my-box", "tangle agent attach my-box --session ses_4f9a"],
  async run({ args, flags, client, ...context }) {
    return openTerminal(client, await findTerminal(client, args.box, flags.session), context);
  },
});
