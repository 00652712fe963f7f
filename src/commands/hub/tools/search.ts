import { command } from "../../../cli/command.ts";
import { table, truncate } from "../../../cli/format.ts";
import { emptyList } from "../../../cli/progress.ts";
import { oneLine } from "../../../cli/sanitise.ts";
import { connect } from "../../../client/client.ts";
import { callHub, listIn } from "../../../client/hub.ts";

const DESCRIPTION_WIDTH = 60;

export default command({
  args: {
    words: {
      description: "Words in a tool's name or description. With none, all are listed",
      rest: true,
      optional: true,
    },
  },
  flags: { connection: { type: "string", value: "name", description: "Look only in this connection" } },
  examples: ["tangle hub tools search read file", "tangle hub tools search --connection notes"],
  async run({ args, flags, ...context }) {
    const body = { query: args.words.join(" "), connectionId: flags.connection };
    const tools = listIn(await callHub(connect(context), "POST /v1/hub/tools/search", { body }), "tools");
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
