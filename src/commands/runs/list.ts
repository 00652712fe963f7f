import { command } from "../../cli/command.ts";
import { emptyList } from "../../cli/progress.ts";
import { isTerminal, STDOUT, styleFor, terminalWidth } from "../../cli/terminal.ts";
import { runTable } from "../../cli/views/runs.ts";
import { call } from "../../client/call.ts";
import { connect } from "../../client/client.ts";
import { projectOf } from "../../client/project.ts";

export default command({
  details: ["Those that need you come first, then those that are running, then the newest. `--json` prints `{runs}`."],
  flags: {
    all: { type: "boolean", short: "a", description: "Show every project's runs" },
    limit: { type: "integer", value: "n", min: 1, max: 1_000_000, default: 30, description: "At most this many" },
  },
  examples: ["tangle runs list", "tangle runs list --all --json"],
  async run({ flags: { all, limit }, ...context }) {
    const client = connect(context);
    const { runs: found } = await call(client, "GET /v1/runs", {
      query: { project: all ? undefined : await projectOf(client), limit: limit + 1 },
    });
    const runs = found.slice(0, limit);
    const data = { runs, more: found.length > limit };
    if (runs.length === 0)
      return emptyList(data, all ? "No runs yet" : "No runs in this project. --all shows every project's");
    const width = isTerminal(STDOUT) ? terminalWidth(STDOUT) : Number.POSITIVE_INFINITY;
    const rest = data.more ? "\n\nThere are more: raise --limit to see them." : "";
    return { data, text: runTable(runs, all, styleFor(STDOUT), width) + rest };
  },
});
