import { listing } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import { locateRuntime } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";

export default clientCommand({
  args: { box: BOX },
  examples: ["tangle git branches my-box"],
  async run({ args, client }) {
    const params = await locateRuntime(client, args.box);
    const data = await call(client, "GET /v1/sandboxes/{id}/runtime/git/branches", { params });
    const rows = data.map(({ current, name, commit, upstream }) => [
      current ? "*" : "",
      name,
      commit.slice(0, 7),
      upstream,
    ]);
    return listing(data, ["", "BRANCH", "COMMIT", "UPSTREAM"], rows, "There are no branches");
  },
});
