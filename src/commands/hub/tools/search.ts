import { flag } from "../../../cli/flags.ts";
import { brief } from "../../../cli/format.ts";
import { listing } from "../../../cli/progress.ts";
import { callHub, listIn } from "../../../client/hub.ts";
import { clientCommand } from "../../shared/command.ts";

export default clientCommand({
  args: {
    words: {
      description: "Words in a tool's name or description. With none, all are listed",
      rest: true,
      optional: true,
    },
  },
  flags: { connection: flag.string("name", "Look only in this connection") },
  examples: ["tangle hub tools search read file", "tangle hub tools search --connection notes"],
  async run({ args, flags, client }) {
    const body = { query: args.words.join(" "), connectionId: flags.connection };
    const tools = listIn(await callHub(client, "POST /v1/hub/tools/search", { body }), "tools");
    const rows = tools.map(({ path, risk, decision, description }) => [
      path,
      risk,
      decision,
      brief(description ?? "", 60),
    ]);
    return listing({ tools }, ["ACTION", "CLASS", "DECISION", "DESCRIPTION"], rows, "No tools match");
  },
});
