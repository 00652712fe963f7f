import { flag } from "../../cli/flags.ts";
import { emptyList } from "../../cli/progress.ts";
import { isTerminal, STDOUT, terminalWidth } from "../../cli/terminal.ts";
import { runTable } from "../../cli/views/runs.ts";
import { call } from "../../client/call.ts";
import { projectOf } from "../../client/project.ts";
import { clientCommand } from "../shared/command.ts";

export default clientCommand({
  details: "Those that need you come first, then those that are running, then the newest. `--json` prints `{runs}`.",
  flags: {
    all: flag.boolean("Show every project's runs", { short: "a" }),
    limit: flag.integer("n", [1, 1_000_000], "At most this many", { default: 30 }),
  },
  examples: ["tangle runs list", "tangle runs list --all --json"],
  async run({ flags: { all, limit }, client, style }) {
    const { runs: found } = await call(client, "GET /v1/runs", {
      query: { project: all ? undefined : await projectOf(client), limit: limit + 1 },
    });
    const runs = found.slice(0, limit);
    const data = { runs, more: found.length > limit };
    if (runs.length === 0)
      return emptyList(data, all ? "No runs yet" : "No runs in this project. --all shows every project's");
    const width = isTerminal(STDOUT) ? terminalWidth(STDOUT) : Number.POSITIVE_INFINITY;
    const rest = data.more ? "\n\nThere are more: raise --limit to see them." : "";
    return { data, text: runTable(runs, all, style, width) + rest };
  },
});
