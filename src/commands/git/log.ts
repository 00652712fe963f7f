import { flag } from "../../cli/flags.ts";
import { listing } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import { locateRuntime } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";

export default clientCommand({
  args: { box: BOX },
  flags: { limit: flag.integer("n", [1, 100_000], "List this many", { short: "n", default: 10 }) },
  examples: ["tangle git log my-box -n 3"],
  async run({ args, flags, client }) {
    const params = await locateRuntime(client, args.box);
    const data = await call(client, "GET /v1/sandboxes/{id}/runtime/git/log", {
      params,
      query: { limit: flags.limit },
    });
    const rows = data.map(({ shortSha, date, author, message }) => [
      shortSha,
      date.slice(0, 10),
      author,
      message.split("\n")[0],
    ]);
    return listing(data, ["COMMIT", "DATE", "AUTHOR", "SUBJECT"], rows, "There are no commits");
  },
});
