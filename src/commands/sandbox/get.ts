import { sandboxDetails } from "../../cli/views/sandbox.ts";
import { getSandbox } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";

export default clientCommand({
  details: "With `--json`, `lastExecution.response` holds the whole answer to the latest prompt.",
  args: { box: BOX },
  examples: ["tangle sandbox get my-box", "tangle sandbox get my-box --json"],
  async run({ args, client, style }) {
    const sandbox = await getSandbox(client, args.box);
    return { data: sandbox, text: sandboxDetails(sandbox, style) };
  },
});
