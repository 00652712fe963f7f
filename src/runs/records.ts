// Finding and describing stored runs. Nothing here depends on a run's kind.

import { join } from "node:path";
import type { Verification } from "../api/prompt.ts";
import type { DiffSize, LogEntry, Run, RunResult } from "../api/run.ts";
import { TangleError } from "../base/errors.ts";
import { EventLog } from "../engine/event-log.ts";
import type { RunRecord } from "../engine/store/runs.ts";
import type { Store } from "../engine/store/store.ts";
import type { NewResult } from "./kind.ts";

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
  const startsSo = "WHERE instr(id, ?1) = 1 OR instr(id, '_' || ?1) = 4";
  const [only, ...others] = runs.find(`${startsSo} LIMIT ${MAX_LISTED_MATCHES}`, wanted);
  if (only && others.length === 0) return only;
  if (!only)
    throw missing ?? new TangleError("NOT_FOUND", `There is no run ${wanted}`, { fix: "tangle runs list --all" });
  throw new TangleError("USAGE", `Several runs start with ${wanted}`, {
    cause: [only, ...others].map(({ id }) => id).join(", "),
    nextStep: "Give more of the id.",
  });
}

export interface RunFilter {
  project?: string;
  kind?: string;
  /** `attention` puts first the runs that need the user, and then those that are running. */
  order: "attention" | "newest";
  limit: number;
}

/** Leaves out the runs that other runs started. */
export function listRuns({ runs }: Store, { project, kind, order, limit }: RunFilter): RunRecord[] {
  // A plus before a column keeps SQLite from using its index, which here would match most runs.
  function newest(columns: Record<string, string | undefined>): RunRecord[] {
    const given = Object.entries(columns).filter((entry): entry is [string, string] => entry[1] !== undefined);
    const conditions = ["+parentId IS NULL", ...given.map(([column]) => `${column} = ?`)].join(" AND ");
    return runs.find(`WHERE ${conditions} ORDER BY rowid DESC LIMIT ${limit}`, ...given.map(([, value]) => value));
  }
  const statuses = order === "attention" ? ["waiting", "interrupted", "running"] : [];
  const first = statuses.flatMap((status) => newest({ status, "+project": project, kind }));
  const rest = newest({ project, kind }).filter(({ status }) => !statuses.includes(status));
  return [...first, ...rest].slice(0, limit);
}

/** What a check adds to a result. `who` is the subject of its warning, such as "The agent". */
export function checkOutcome(
  verification: Verification | undefined,
  who: string,
  otherWarnings: string[] = [],
): Pick<NewResult, "verdict" | "warnings"> {
  const warnings = [...otherWarnings];
  const touched = verification?.protectedChanged ?? [];
  if (touched.length > 0) warnings.push(`${who} changed protected files: ${touched.join(", ")}`);
  const verdict = verification && (verification.passed ? "passed" : "failed");
  return { verdict, warnings: warnings.length > 0 ? warnings : undefined };
}

/** A result stays applied for as long as its changes lead to the same commit. */
export function saveResult(
  { runResults }: Store,
  runId: string,
  { changes, ...result }: NewResult,
  wasApplied = false,
): void {
  const id = `${runId}/${result.name}`;
  const earlier = runResults.get(id);
  const diff = changes && { files: changes.files.length, additions: changes.additions, deletions: changes.deletions };
  const applied = wasApplied || Boolean(earlier?.applied && earlier.commitId === changes?.result);
  runResults.put({ ...result, id, runId, changesId: changes?.id, commitId: changes?.result, diff, applied });
}

export const resultsOf = ({ runResults }: Store, runId: string): RunResult[] =>
  runResults.where("runId", runId).map(({ id, runId, commitId, ...result }) => result);

/** Added up by SQLite, since a batch may have 100,000 results. */
function resultTotals({ runResults }: Store, runId: string): Pick<Run, "verdict" | "resultCount" | "diff" | "applied"> {
  // "failed" sorts before "passed".
  const columns = `count(*) AS resultCount, min(doc ->> 'verdict') AS verdict, max(doc ->> 'applied') AS applied,
    sum(doc ->> '$.diff.files') AS files, sum(doc ->> '$.diff.additions') AS additions,
    sum(doc ->> '$.diff.deletions') AS deletions`;
  const [totals] = runResults.totals(columns, "WHERE runId = ?", runId);
  const { resultCount, verdict, applied, ...diff } = totals as Pick<Run, "resultCount" | "verdict" | "applied"> &
    DiffSize;
  return { verdict, resultCount, diff: diff.files === null ? null : diff, applied: Boolean(applied) };
}

export function describeRun(store: Store, record: RunRecord): Run {
  const { id, kind, parentId, key, name, project, task, status, waitingFor, error } = record;
  return {
    ...{ id, kind, parentId, key, name, project, task, status, waitingFor, error },
    detached: record.detached,
    secretNames: record.secretNames,
    createdAt: record.createdAt,
    endedAt: record.endedAt,
    ...resultTotals(store, id),
    ...store.usage.spentBy(id),
  };
}
