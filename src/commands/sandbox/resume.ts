import { command } from "../../cli/command.ts";
import { status } from "../../cli/progress.ts";
import { sandboxLabel } from "../../cli/views/sandbox.ts";
import { connect } from "../../client/client.ts";
import { resumeSandbox } from "../../client/sandboxes.ts";
import { BOX } from "../shared/flags.ts";

export default command({
  details: ["Commands and prompts do this by themselves."],
  args: { box: BOX },
  examples: ["tangle sandbox resume my-box"],
  async run({ args, ...context }) {
    const sandbox = await resumeSandbox(connect(context), args.box);
    status.success(`Resumed ${sandboxLabel(sandbox)}`);
    return { data: sandbox };
  },
});
