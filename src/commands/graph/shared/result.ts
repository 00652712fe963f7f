import type { Changes } from "../../../api/changes.ts";
import type { GraphReport } from "../../../api/graph/report.ts";
import { TangleError } from "../../../base/errors.ts";
import type { Argument, Flag } from "../../../cli/flags.ts";
import { call } from "../../../client/call.ts";
import type { Client } from "../../../client/client.ts";
import { findVisit } from "../../../graph/run/fold.ts";
import { loadGraphRun } from "./load.ts";

export const RUN = { description: "A run's id, the start of one, or its name" } as const satisfies Argument;

export const AT = {
  type: "string",
  value: "node",
  description: "Take the files as the last visit to this node left them, or one such as review#2",
} as const satisfies Flag;

/** The files where the run stands, or as the visit `at` left them. */
export async function changesOfRun(client: Client, report: GraphReport, at: string | undefined): Promise<Changes> {
  const { runId, changes } = report;
  const noFiles = (what: string): TangleError =>
    new TangleError("INVALID_STATE", `${what} has left no files yet`, { fix: `tangle graph inspect ${runId}` });
  if (!changes) throw noFiles(`Run ${runId}`);
  if (!at) return changes;
  const { state } = await loadGraphRun(client, runId);
  const { id } = findVisit(state, at);
  const { changesId } = state.effortOf(id);
  if (!changesId) throw noFiles(id);
  return { ...(await call(client, "GET /v1/changes/{id}", { params: { id: changesId } })), notes: changes.notes };
}
