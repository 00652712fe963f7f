import { flag } from "../../cli/flags.ts";
import { call } from "../../client/call.ts";
import { locateRuntime } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";
import { gitOutcome } from "./shared/done.ts";

export default clientCommand({
  args: { box: BOX, ref: { description: "A branch, tag or commit" } },
  flags: { create: flag.boolean("Make a branch of that name", { short: "b" }) },
  examples: ["tangle git checkout my-box main", "tangle git checkout my-box fix-parser -b"],
  async run({ args, flags, client }) {
    const params = await locateRuntime(client, args.box);
    const data = await call(client, "POST /v1/sandboxes/{id}/runtime/git/checkout", {
      params,
      body: { ref: args.ref, create: flags.create },
    });
    return gitOutcome(data, `Checked out ${args.ref}`);
  },
});
