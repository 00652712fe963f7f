// Finding a graph's run, on this machine or on the server, and reading it.

import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Changes } from "../../../api/changes.ts";
import type { GraphReport } from "../../../api/graph/report.ts";
import type { LogEntry, Run } from "../../../api/run.ts";
import { TangleError } from "../../../base/errors.ts";
import { tangleHome } from "../../../base/local-engine.ts";
import type { Context } from "../../../cli/command.ts";
import { type Argument, flag, usageError } from "../../../cli/flags.ts";
import { call } from "../../../client/call.ts";
import { type Client, connect } from "../../../client/client.ts";
import { getRun, readLog } from "../../../client/runs.ts";
import type { Entry, GraphEvent } from "../../../graph/run/entries.ts";
import { entriesIn, findVisit, foldRun, type RunState } from "../../../graph/run/state.ts";

/** Without --cloud a graph runs on this machine, whatever host other commands use. */
export const localClient = ({ globals, signal }: Context): Client =>
  connect({ globals: { ...globals, local: true, baseUrl: undefined }, signal });

export function clientFor(context: Context, cloud?: boolean): Client {
  if (!cloud) return localClient(context);
  const client = connect(context);
  if (client.target.kind !== "local") return client;
  throw usageError("--cloud needs a server", {
    cause: context.globals.local ? "--local rules one out" : "none is set",
    nextStep: "Name one with --base-url, or sign in to one.",
    fix: "tangle auth login --base-url <url>",
  });
}

/** This machine's engine if it has the run, and otherwise the host that is set. */
export async function clientForRun(context: Context, runId: string): Promise<Client> {
  const client = connect(context);
  if (client.target.kind === "local" || !existsSync(join(tangleHome(), "state.db"))) return client;
  const local = localClient(context);
  const isMissing = (thrown: unknown): boolean => TangleError.from(thrown).code === "NOT_FOUND";
  return getRun(local, runId).then(
    () => local,
    (thrown) => (isMissing(thrown) ? client : Promise.reject(thrown)),
  );
}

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
  function onEvent(logged: LogEntry<GraphEvent>, offset = next): void {
    entries.push(...entriesIn([logged]));
    next = offset;
  }
  const { id, status } = await readLog<GraphEvent>(client, wanted, {}, { onStart: requireGraph, onEvent });
  return { entries, state: foldRun(id, entries), live: status === "running", next };
}

export const inspectRun = async (client: Client, wanted: string): Promise<GraphReport> =>
  requireGraph(await getRun<GraphReport>(client, wanted, { report: true })).report as GraphReport;

export async function openRun(context: Context, wanted: string): Promise<{ client: Client; report: GraphReport }> {
  const client = await clientForRun(context, wanted);
  return { client, report: await inspectRun(client, wanted) };
}

export const RUN = { description: "A run's id, the start of one, or its name" } as const satisfies Argument;

export const AT = flag.string(
  "node",
  "Take the files as the last visit to this node left them, or one such as review#2",
);

/** The files where the run stands, or as the visit `at` left them. */
export async function changesOfRun(client: Client, report: GraphReport, at: string | undefined): Promise<Changes> {
  const { runId, changes } = report;
  const noFiles = (what: string): TangleError =>
    new TangleError("INVALID_STATE", `${what} has left no files yet`, { fix: `tangle graph inspect ${runId}` });
  if (!changes) throw noFiles(`Run ${runId}`);
  if (!at) return changes;
  const { state } = await loadGraphRun(client, runId);
  const { id } = findVisit(state, at);
  const { changesId } = state.workOn(id);
  if (!changesId) throw noFiles(id);
  return { ...(await call(client, "GET /v1/changes/{id}", { params: { id: changesId } })), notes: changes.notes };
}
