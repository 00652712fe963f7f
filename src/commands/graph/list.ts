import type { GraphReport } from "../../api/graph/report.ts";
import { command } from "../../cli/command.ts";
import { columns, formatAge } from "../../cli/format.ts";
import { STDOUT, styleFor, terminalWidth } from "../../cli/terminal.ts";
import { brief } from "../../cli/views/graph/text.ts";
import { call } from "../../client/call.ts";
import type { Client } from "../../client/client.ts";
import { listGraphs } from "./shared/library.ts";
import { cloudClient, localClient } from "./shared/load.ts";

const NAME_WIDTH = 30;
const MAX_LISTED = 100_000;

/** In a graph's report a cancelled run is `interrupted`, since it can go on in the same way. */
async function listGraphRuns(client: Client): Promise<Pick<GraphReport, "runId" | "name" | "status" | "createdAt">[]> {
  const { runs } = await call(client, "GET /v1/runs", { query: { kind: "graph", order: "newest", limit: MAX_LISTED } });
  return runs.map(({ id, task, status, createdAt }) => {
    return { runId: id, name: task, status: status === "cancelled" ? "interrupted" : status, createdAt };
  });
}

export default command({
  details: ["`--json` prints `{graphs, runs}`."],
  flags: { cloud: { type: "boolean", description: "List your runs on the server, not on this machine" } },
  examples: ["tangle graph list"],
  async run({ flags, ...context }) {
    const client = flags.cloud ? cloudClient(context) : localClient(context);
    const [graphs, runs] = await Promise.all([listGraphs(), listGraphRuns(client)]);
    const { dim } = styleFor(STDOUT);
    const table = (heads: string[], rows: string[][]): string => columns([heads.map((head) => dim(head)), ...rows]);
    const room = terminalWidth(STDOUT) - Math.max(...graphs.map(({ name }) => name.length)) - "  built-in  ".length;
    const graphRows = graphs.map(({ name, origin, describe = "" }) => [
      brief(name, 100),
      origin,
      brief(describe, Math.max(room, 20)),
    ]);
    const runRows = runs.map(({ runId, name, status, createdAt }) => [
      runId,
      brief(name, NAME_WIDTH),
      status,
      formatAge(createdAt),
    ]);
    const runTable = runs.length > 0 ? table(["RUN", "GRAPH", "STATUS", "STARTED"], runRows) : "No runs yet.";
    return { data: { graphs, runs }, text: `${table(["GRAPH", "FROM", "WHAT IT DOES"], graphRows)}\n\n${runTable}` };
  },
});
