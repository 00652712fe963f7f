// Finding and describing stored runs. Nothing here depends on a run's kind.
import { join } from "node:path";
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

/** By its id, its key, its name, or the start of its id with or without the part that tells its kind. */
export function findRun({ runs }: Store, wanted: string): RunRecord {
  const exact = runs.get(wanted) ?? runs.latest("key", wanted) ?? runs.latest("name", wanted);
  if (exact) return exact;
  const startsSo = "WHERE instr(id, ?1) = 1 OR instr(id, '_' || ?1) = 4";
  const [only, ...others] = runs.find(`${startsSo} LIMIT ${MAX_LISTED_MATCHES}`, wanted);
  if (only && others.length === 0) return only;
  if (!only) throw new TangleError("NOT_FOUND", `There is no run ${wanted}`, { fix: "tangle runs list --all" });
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
  // The plus keeps SQLite from reading every run through the index of parents.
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

export function saveResult({ runResults }: Store, runId: string, { changes, ...result }: NewResult): void {
  const id = `${runId}/${result.name}`;
  const earlier = runResults.get(id);
  const diff = changes && { files: changes.files.length, additions: changes.additions, deletions: changes.deletions };
  const applied = Boolean(earlier?.applied && earlier.commitId === changes?.result);
  runResults.put({ ...result, id, runId, changesId: changes?.id, commitId: changes?.result, diff, applied });
}

export const resultsOf = ({ runResults }: Store, runId: string): RunResult[] =>
  runResults.where("runId", runId).map(({ id, runId, commitId, ...result }) => result);

function totalDiff(results: RunResult[]): DiffSize | null {
  const diffs = results.flatMap(({ diff }) => diff ?? []);
  const sum = (count: keyof DiffSize): number => diffs.reduce((total, diff) => total + diff[count], 0);
  return diffs.length > 0 ? { files: sum("files"), additions: sum("additions"), deletions: sum("deletions") } : null;
}

function spentBy({ usage }: Store, runId: string): Pick<Run, "totalTokens" | "costUsd"> {
  // One call of unknown cost makes the sum unknown.
  const columns = `total(doc ->> 'totalTokens') AS totalTokens,
    iif(count(doc ->> 'costUsd') = count(*), total(doc ->> 'costUsd'), NULL) AS costUsd`;
  return usage.totals<Run>(columns, "WHERE runId = ?", runId)[0] as Run;
}

export function describeRun(store: Store, record: RunRecord): Run {
  const { id, kind, parentId, key, name, project, task, status, waitingFor, error } = record;
  const results = resultsOf(store, id);
  const verdicts = results.flatMap(({ verdict }) => verdict ?? []);
  return {
    ...{ id, kind, parentId, key, name, project, task, status, waitingFor, error },
    detached: record.detached,
    secretNames: record.secretNames,
    createdAt: record.createdAt,
    endedAt: record.endedAt,
    verdict: verdicts.includes("failed") ? "failed" : (verdicts[0] ?? null),
    resultCount: results.length,
    diff: totalDiff(results),
    applied: results.some(({ applied }) => applied),
    ...spentBy(store, id),
  };
}
