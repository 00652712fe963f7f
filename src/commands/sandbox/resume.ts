import { status } from "../../cli/progress.ts";
import { sandboxLabel } from "../../cli/views/sandbox.ts";
import { resumeSandbox } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX, LIMIT_FLAGS, resourcesOf } from "../shared/flags.ts";

export default clientCommand({
  details: [
    "Commands and prompts do this by themselves.",
    "A sandbox whose pod was lost goes back to the files of its last stop.",
    "A limit that you give replaces the sandbox's own from then on. A sandbox that is running is stopped first, unless work is going on in it.",
  ],
  args: { box: BOX },
  flags: LIMIT_FLAGS,
  examples: ["tangle sandbox resume my-box", "tangle sandbox resume my-box --memory 8192"],
  async run({ args, flags, client }) {
    const sandbox = await resumeSandbox(client, args.box, resourcesOf(flags));
    for (const warning of sandbox.warnings ?? []) status.warn(warning);
    return { data: sandbox, done: `Resumed ${sandboxLabel(sandbox)}` };
  },
});
