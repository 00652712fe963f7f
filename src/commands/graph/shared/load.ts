// Reading a graph's run from its engine.
import type { GraphReport } from "../../../api/graph/report.ts";
import type { Run } from "../../../api/run.ts";
import { TangleError } from "../../../base/errors.ts";
import type { Client } from "../../../client/client.ts";
import { getRun, readLog } from "../../../client/runs.ts";
import type { Entry, GraphEvent } from "../../../graph/run/entries.ts";
import { entryOf, foldRun } from "../../../graph/run/fold.ts";
import type { RunState } from "../../../graph/run/state.ts";

export interface LoadedRun {
  entries: Entry[];
  state: RunState;
  live: boolean;
  /** Where in its log to go on reading. */
  next: number;
}

export function requireGraph<Found extends Run>(run: Found): Found {
  if (run.kind === "graph") return run;
  throw new TangleError("NOT_FOUND", `${run.id} is no graph's run`, { fix: `tangle runs show ${run.id}` });
}

export async function loadGraphRun(client: Client, wanted: string): Promise<LoadedRun> {
  const entries: Entry[] = [];
  let next = 0;
  const { id, status } = await readLog<GraphEvent>(
    client,
    wanted,
    {},
    {
      onStart: requireGraph,
      onEvent(logged, offset = next) {
        const entry = entryOf(logged);
        if (entry) entries.push(entry);
        next = offset;
      },
    },
  );
  return { entries, state: foldRun(id, entries), live: status === "running", next };
}

export const inspectRun = async (client: Client, wanted: string): Promise<GraphReport> =>
  requireGraph(await getRun<GraphReport>(client, wanted, { report: true })).report as GraphReport;
