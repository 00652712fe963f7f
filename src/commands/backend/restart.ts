import { plural } from "../../cli/format.ts";
import { call } from "../../client/call.ts";
import { locateRuntime } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";

export default clientCommand({
  details: "Files, shells and conversations are kept, and the next prompt starts the agent afresh. It prints no JSON.",
  args: { box: BOX },
  output: "text",
  examples: ["tangle backend restart my-box"],
  async run({ args, client }) {
    const params = await locateRuntime(client, args.box);
    const { ended } = await call(client, "POST /v1/sandboxes/{id}/runtime/backend/restart", { params });
    const done = `Restarted the backend${ended === undefined ? "" : `, ending ${plural(ended, "running agent")}`}`;
    return { data: undefined, done };
  },
});
