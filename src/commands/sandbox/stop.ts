import { sandboxLabel } from "../../cli/views/sandbox.ts";
import { call } from "../../client/call.ts";
import { locateSandbox } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { ALWAYS_WAITS, BOX, BY_NAME } from "../shared/flags.ts";

export default clientCommand({
  details: "Its processes end. The next command or prompt starts it again.",
  args: { box: BOX },
  flags: { name: BY_NAME, wait: ALWAYS_WAITS },
  examples: ["tangle sandbox stop my-box"],
  async run({ args, client }) {
    const params = await locateSandbox(client, args.box);
    const sandbox = await call(client, "POST /v1/sandboxes/{id}/stop", { params });
    return { data: sandbox, done: `Stopped ${sandboxLabel(sandbox)}` };
  },
});
