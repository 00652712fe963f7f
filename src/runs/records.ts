// Finding, describing and deleting stored runs. Nothing here depends on a run's kind.

import { join } from "node:path";
import type { Changes } from "../api/changes.ts";
import { filesToReview } from "../api/proof.ts";
import type { DiffSize, LogEntry, Run, RunResult } from "../api/run.ts";
import type { Receipt, Verification } from "../api/verification.ts";
import { TangleError } from "../base/errors.ts";
import type { Context } from "../engine/engine.ts";
import { EventLog } from "../engine/event-log.ts";
import { deleteSandbox } from "../engine/sandboxes/operations.ts";
import type { RunRecord } from "../engine/store/runs.ts";
import type { Store } from "../engine/store/store.ts";

export interface NewResult extends Omit<RunResult, "changesId" | "diff" | "applied"> {
  changes?: Changes;
  /** The size of its changes is not known yet. */
  isOutline?: boolean;
}

const MAX_LISTED_MATCHES = 5;

export const runFolder = (home: string, id: string): string => join(home, "runs", id);
export const logOf = (home: string, id: string): EventLog<LogEntry> =>
  new EventLog(join(runFolder(home, id), "events.jsonl"));

export function* historyOf<Event>(home: string, id: string): Generator<LogEntry<Event>> {
  for (const [entry] of logOf(home, id).read()) yield entry as LogEntry<Event>;
}

/** A run's id works as its key, so one that was given none can be rejoined. */
export const runWithKey = ({ runs }: Store, key: string): RunRecord | undefined =>
  runs.get(key) ?? runs.latest("key", key);

/** By its id, its key, its name, or the start of its id with or without a prefix such as `run_`. */
export function findRun(store: Store, wanted: string, missing?: TangleError): RunRecord {
  const { runs } = store;
  const exact = runWithKey(store, wanted) ?? runs.latest("name", wanted);
  if (exact) return exact;
  // A prefix alone is no start of an id, or a name `b` that is gone would mean any batch.
  const startsSo = "WHERE (instr(id, ?1) = 1 AND length(?1) > 4) OR instr(id, '_' || ?1) = 4";
  const [only, ...others] = runs.find(`${startsSo} LIMIT ${MAX_LISTED_MATCHES}`, wanted);
  if (only && others.length === 0) return only;
  if (!only)
    throw missing ?? new TangleError("NOT_FOUND", `There is no run ${wanted}`, { fix: "tangle runs list --all" });
  throw new TangleError("USAGE", `Several runs start with ${wanted}`, {
    cause: [only, ...others].map(({ id }) => id).join(", "),
    nextStep: "Give more of the id.",
  });
}

/** What a check adds to a result. */
export function checkOutcome(
  { verification, receipt }: { verification?: Verification; receipt?: Receipt },
  otherWarnings: string[] = [],
): Pick<NewResult, "verdict" | "warnings" | "receipt"> {
  const warnings = [...otherWarnings];
  const touched = filesToReview(verification);
  if (touched.length > 0) warnings.push(`The agent changed protected files: ${touched.join(", ")}`);
  const verdict = verification && (verification.passed ? "passed" : "failed");
  return { verdict, receipt, warnings: warnings.length > 0 ? warnings : undefined };
}

export const sizeOf = ({ files, additions, deletions }: Changes): DiffSize => ({
  files: files.length,
  additions,
  deletions,
});

/** A result stays applied for as long as its changes lead to the same commit. */
export function saveResult(
  { runResults }: Store,
  runId: string,
  { changes, isOutline, ...result }: NewResult,
  wasApplied = false,
): void {
  const id = `${runId}/${result.name}`;
  const earlier = runResults.get(id);
  const diff = changes && !isOutline ? sizeOf(changes) : undefined;
  const applied = wasApplied || Boolean(earlier?.applied && earlier.commitId === changes?.result);
  runResults.put({ ...result, id, runId, changesId: changes?.id, commitId: changes?.result, diff, applied });
}

export const resultsOf = ({ runResults }: Store, runId: string): RunResult[] =>
  runResults.where("runId", runId).map(({ id, runId, commitId, ...result }) => result);

/** Added up by SQLite, since a batch may have 100,000 results. "failed" sorts before "passed". */
const RESULT_TOTALS = `count(*) AS resultCount, iif(count(doc ->> 'best'), 'passed', min(doc ->> 'verdict')) AS verdict,
  max(doc ->> 'applied') AS applied,
  sum(doc ->> '$.diff.files') AS files, sum(doc ->> '$.diff.additions') AS additions,
  sum(doc ->> '$.diff.deletions') AS deletions`;
type ResultTotals = Pick<Run, "resultCount" | "verdict" | "applied"> & DiffSize;

export function describeRun({ runResults, usage }: Store, record: RunRecord): Run {
  const { id, kind, parentId, key, name, project, task, status, waitingFor, error } = record;
  const { detached, secretNames, createdAt, endedAt } = record;
  const [totals] = runResults.totals(RESULT_TOTALS, "WHERE runId = ?", id);
  const { resultCount, verdict, applied, ...diff } = totals as ResultTotals;
  return {
    ...{ id, kind, parentId, key, name, project, task, status, waitingFor, error },
    ...{ detached, secretNames, createdAt, endedAt },
    ...{ verdict, resultCount, diff: diff.files === null ? null : diff, applied: Boolean(applied) },
    ...usage.spentBy(id),
  };
}

/** For a run that has stopped. A sandbox in which a later run has worked is handed over to that run, and stays. */
export async function removeRunData(context: Context, id: string): Promise<void> {
  const { store, ledger, home } = context;
  for (const sandbox of store.sandboxes.where("runId", id)) {
    const isAnother = (runId?: string): boolean => runId !== undefined && runId !== id && store.runs.has(runId);
    const laterTurn = store.executions.where("sandboxId", sandbox.id).findLast(({ runId }) => isAnother(runId));
    if (laterTurn) store.sandboxes.update(sandbox.id, { runId: laterTurn.runId });
    else await deleteSandbox(context, sandbox, "its run was deleted");
  }
  const folder = runFolder(home, id);
  store.transaction(() => {
    store.runs.delete(id);
    store.runResults.deleteWhere("runId", id);
    store.changes.deleteWhere("runId", id);
    store.steps.deleteWhere("runId", id);
    if (ledger.has(id)) ledger.delete(id);
    // Recorded so that, after a kill from here on, housekeeping removes the folder.
    store.folders.record(folder);
  });
  await store.folders.remove(folder);
}
