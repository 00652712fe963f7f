import { flag } from "../../cli/flags.ts";
import { call } from "../../client/call.ts";
import { locateRuntime } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";

export default clientCommand({
  args: { box: BOX },
  flags: {
    message: flag.string("text", "The commit's message", { short: "m", required: true }),
    amend: flag.boolean("Replace the last commit"),
  },
  examples: ['tangle git commit my-box -m "Fix the parser"'],
  async run({ args, flags, client }) {
    const params = await locateRuntime(client, args.box);
    const data = await call(client, "POST /v1/sandboxes/{id}/runtime/git/commit", {
      params,
      body: { message: flags.message, amend: flags.amend },
    });
    return { data, done: `Committed ${data.shortSha}` };
  },
});
