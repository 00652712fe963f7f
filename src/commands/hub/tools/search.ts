import { flag } from "../../../cli/flags.ts";
import { table, truncate } from "../../../cli/format.ts";
import { emptyList } from "../../../cli/progress.ts";
import { oneLine } from "../../../cli/sanitise.ts";
import { callHub, listIn } from "../../../client/hub.ts";
import { clientCommand } from "../../shared/command.ts";

const DESCRIPTION_WIDTH = 60;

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
    if (tools.length === 0) return emptyList({ tools }, "No tools match");
    const rows = tools.map(({ path, risk, decision, description }) => [
      path,
      risk,
      decision,
      truncate(oneLine(description ?? ""), DESCRIPTION_WIDTH),
    ]);
    return { data: { tools }, text: table(["ACTION", "CLASS", "DECISION", "DESCRIPTION"], rows) };
  },
});
