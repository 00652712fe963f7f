import { command } from "../../cli/command.ts";
import { plural } from "../../cli/format.ts";
import { status } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import { connect } from "../../client/client.ts";
import { locateRuntime } from "../../client/sandboxes.ts";
import { BOX } from "../shared/flags.ts";

export default command({
  details: [
    "Files, shells and conversations are kept, and the next prompt starts the agent afresh. It prints no JSON.",
  ],
  args: { box: BOX },
  output: "text",
  examples: ["tangle backend restart my-box"],
  async run({ args, ...context }) {
    const client = connect(context);
    const params = await locateRuntime(client, args.box);
    const { ended } = await call(client, "POST /v1/sandboxes/{id}/runtime/backend/restart", { params });
    status.success(`Restarted the backend${ended === undefined ? "" : `, ending ${plural(ended, "running agent")}`}`);
    return { data: undefined };
  },
});
