import { command } from "../../cli/command.ts";
import { status } from "../../cli/progress.ts";
import { sandboxLabel } from "../../cli/views/sandbox.ts";
import { connect } from "../../client/client.ts";
import { stopSandbox } from "../../client/sandboxes.ts";
import { BOX } from "../shared/flags.ts";

export default command({
  details: ["Its processes end. The next command or prompt starts it again."],
  args: { box: BOX },
  examples: ["tangle sandbox stop my-box"],
  async run({ args, ...context }) {
    const sandbox = await stopSandbox(connect(context), args.box);
    status.success(`Stopped ${sandboxLabel(sandbox)}`);
    return { data: sandbox };
  },
});
