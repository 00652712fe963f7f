import { command } from "../../cli/command.ts";
import { status } from "../../cli/progress.ts";
import { sandboxLabel } from "../../cli/views/sandbox.ts";
import { connect } from "../../client/client.ts";
import { resumeSandbox } from "../../client/sandboxes.ts";
import { BOX } from "../shared/flags.ts";

export default command({
  details: [
    "Commands and prompts do this by themselves.",
    "A sandbox whose pod was lost goes back to the files of its last stop.",
  ],
  args: { box: BOX },
  examples: ["tangle sandbox resume my-box"],
  async run({ args, ...context }) {
    const sandbox = await resumeSandbox(connect(context), args.box);
    for (const warning of sandbox.warnings ?? []) status.warn(warning);
    status.success(`Resumed ${sandboxLabel(sandbox)}`);
    return { data: sandbox };
  },
});
