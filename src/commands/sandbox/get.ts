import { flag } from "../../cli/flags.ts";
import { paragraphs } from "../../cli/format.ts";
import { sanitise } from "../../cli/sanitise.ts";
import { sandboxDetails } from "../../cli/views/sandbox.ts";
import { getSandbox } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";

export default clientCommand({
  details: "With `--json`, `lastExecution.response` holds the whole answer to the latest prompt.",
  args: { box: BOX },
  flags: { profile: flag.boolean("Print its agent's profile too") },
  examples: ["tangle sandbox get my-box", "tangle sandbox get my-box --json"],
  async run({ args, flags, client, style }) {
    const sandbox = await getSandbox(client, args.box);
    const profile = flags.profile && sanitise(JSON.stringify(sandbox.backend?.profile ?? {}, null, 2));
    return { data: sandbox, text: paragraphs([sandboxDetails(sandbox, style), profile]) };
  },
});
