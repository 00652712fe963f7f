import { command } from "../../cli/command.ts";
import { STDOUT, styleFor } from "../../cli/terminal.ts";
import { sandboxDetails } from "../../cli/views/sandbox.ts";
import { connect } from "../../client/client.ts";
import { getSandbox } from "../../client/sandboxes.ts";
import { BOX } from "../shared/flags.ts";

export default command({
  details: ["With `--json`, `lastExecution.response` holds the whole answer to the latest prompt."],
  args: { box: BOX },
  examples: ["tangle sandbox get my-box", "tangle sandbox get my-box --json"],
  async run({ args, ...context }) {
    const sandbox = await getSandbox(connect(context), args.box);
    return { data: sandbox, text: sandboxDetails(sandbox, styleFor(STDOUT)) };
  },
});
