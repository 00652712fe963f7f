import { flag } from "../../cli/flags.ts";
import { call } from "../../client/call.ts";
import { locateRuntime } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";
import { gitOutcome } from "./shared/done.ts";

export default clientCommand({
  details:
    "Git runs in the sandbox, which has none of your logins. It reaches only a remote that was set there and that its network allows.",
  args: { box: BOX },
  flags: { rebase: flag.boolean("Rebase, and do not merge") },
  examples: ["tangle git pull my-box --rebase"],
  async run({ args, flags, client }) {
    const params = await locateRuntime(client, args.box);
    const data = await call(client, "POST /v1/sandboxes/{id}/runtime/git/pull", {
      params,
      body: { rebase: flags.rebase },
    });
    return gitOutcome(data, "Pulled");
  },
});
