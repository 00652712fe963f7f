import { call } from "../../client/call.ts";
import { locateRuntime } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";
import { gitOutcome } from "./shared/done.ts";

export default clientCommand({
  args: { box: BOX, paths: { description: "Files, folders or globs in the sandbox", rest: true } },
  examples: ["tangle git add my-box src README.md"],
  async run({ args, client }) {
    const params = await locateRuntime(client, args.box);
    const data = await call(client, "POST /v1/sandboxes/{id}/runtime/git/add", { params, body: { paths: args.paths } });
    return gitOutcome(data, "Staged");
  },
});
