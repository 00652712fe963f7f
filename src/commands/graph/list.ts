import { command } from "../../cli/command.ts";
import { flag } from "../../cli/flags.ts";
import { brief, formatAge, table } from "../../cli/format.ts";
import { STDOUT, terminalWidth } from "../../cli/terminal.ts";
import { call } from "../../client/call.ts";
import { listGraphs } from "./shared/library.ts";
import { clientFor } from "./shared/load.ts";

const NAME_WIDTH = 30;
const MAX_LISTED = 100_000;

export default command({
  details: ["`--json` prints `{graphs, runs}`."],
  flags: { cloud: flag.boolean("List your runs on the server, not on this machine") },
  examples: ["tangle graph list"],
  async run({ flags, ...context }) {
    const client = clientFor(context, flags.cloud);
    const query = { kind: "graph", order: "newest", limit: MAX_LISTED } as const;
    const [graphs, listed] = await Promise.all([listGraphs(), call(client, "GET /v1/runs", { query })]);
    // In a graph's report a cancelled run is `interrupted`, since it can go on in the same way.
    const runs = listed.runs.map(({ id, task, status, createdAt }) => {
      return { runId: id, name: task, status: status === "cancelled" ? "interrupted" : status, createdAt };
    });
    const room = terminalWidth(STDOUT) - Math.max(...graphs.map(({ name }) => name.length)) - "  built-in  ".length;
    const width = Math.max(room, 20);
    const graphRows = graphs.map(({ name, origin, describe = "" }) => [
      brief(name, 100),
      origin,
      brief(describe, width),
    ]);
    const runRows = runs.map((run) => [run.runId, brief(run.name, NAME_WIDTH), run.status, formatAge(run.createdAt)]);
    const runTable = runs.length > 0 ? table(["RUN", "GRAPH", "STATUS", "STARTED"], runRows) : "No runs yet.";
    return { data: { graphs, runs }, text: `${table(["GRAPH", "FROM", "WHAT IT DOES"], graphRows)}\n\n${runTable}` };
  },
});
