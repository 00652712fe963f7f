import { command } from "../../cli/command.ts";
import { status } from "../../cli/progress.ts";
import { sandboxLabel } from "../../cli/views/sandbox.ts";
import { call } from "../../client/call.ts";
import { connect } from "../../client/client.ts";
import { locateSandbox } from "../../client/sandboxes.ts";
import { BOX } from "../shared/flags.ts";

export default command({
  details: ["Its processes end. The next command or prompt starts it again."],
  args: { box: BOX },
  examples: ["tangle sandbox stop my-box"],
  async run({ args, ...context }) {
    const client = connect(context);
    const params = await locateSandbox(client, args.box);
    const sandbox = await call(client, "POST /v1/sandboxes/{id}/stop", { params });
    status.success(`Stopped ${sandboxLabel(sandbox)}`);
    return { data: sandbox };
  },
});
