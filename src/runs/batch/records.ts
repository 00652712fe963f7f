// What a batch keeps, and reading it back.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { BatchRequest, BatchSpec } from "../../api/batch/request.ts";
import type { Batch, BatchEvent, BatchResult } from "../../api/batch/result.ts";
import { totalsOf } from "../../api/batch/totals.ts";
import { TangleError } from "../../base/errors.ts";
import { plural } from "../../base/format.ts";
import { writePrivateFile } from "../../base/private-file.ts";
import type { BatchResultRecord, RunRecord } from "../../engine/store/runs.ts";
import type { Store } from "../../engine/store/store.ts";
import { checkOutcome, type NewResult, runFolder } from "../records.ts";

export interface BatchState {
  /** A hash of the request, without the fields that may differ when it is sent again. */
  fingerprint: string;
  reuseKey?: string;
  /** Its status is `interrupted` until it ends, so a crash needs no tidying. */
  summary: Omit<Batch, "batchId" | "runId" | "idempotencyKey" | "createdAt">;
}

export interface BatchKind {
  spec: BatchSpec;
  /** The spec, when it was set going by its request and not by `runs resume`. */
  input: BatchSpec | undefined;
  state: BatchState;
  event: BatchEvent;
}

export const stateOf = ({ state }: RunRecord): BatchState => state as BatchState;

export function describeBatch(record: RunRecord): Batch {
  const { id, key: idempotencyKey, createdAt } = record;
  const batch = { batchId: id, runId: id, idempotencyKey, createdAt, ...stateOf(record).summary };
  return record.status === "running" ? { ...batch, status: "running", counts: undefined } : batch;
}

export const taskOf = ({ totalTasks, backends }: BatchState["summary"]): string =>
  `${plural(totalTasks, "task")} on ${backends.map(({ id }) => id).join(", ")}`;

export const transcriptPath = (home: string, id: string, index: number): string =>
  join(runFolder(home, id), `${index}.jsonl`);

const requestPath = (home: string, id: string): string => join(runFolder(home, id), "request.json");

/** Tasks may take 100 MB, so they stay off the run's record. A git URL may hold a login, and is not needed again. */
export function saveRequest(home: string, id: string, { secrets, git, ...request }: BatchRequest): void {
  writePrivateFile(requestPath(home, id), JSON.stringify(request));
}

/** The first format stored only a request's fingerprint. */
export function readRequest(home: string, { id, key }: RunRecord): BatchRequest {
  const path = requestPath(home, id);
  if (existsSync(path)) return JSON.parse(readFileSync(path, "utf8"));
  throw new TangleError("INVALID_STATE", `Batch ${id} has no stored request to go on with`, {
    cause: "the tangle that started it did not keep its tasks",
    nextStep: `Run the same \`tangle batch run\` command again, with --idempotency-key ${key ?? id}`,
  });
}

/** Each execution's record, if it has one yet. One at a time, so that a batch of any size is never held whole. */
export function* resultRecordsOf(
  { batchResults }: Store,
  { batchId, totalTasks, backends, reps }: Batch,
): Generator<BatchResultRecord | undefined> {
  for (let index = 0; index < totalTasks * backends.length * reps; index++)
    yield batchResults.get(`${batchId}/${index}`);
}

export function* resultsOf(store: Store, batch: Batch): Generator<BatchResult> {
  for (const record of resultRecordsOf(store, batch)) if (record) yield record.result;
}

/** An execution as `tangle diff` and `tangle apply` know it. The caller adds its changes. */
export function runResultOf(result: BatchResult, { reps, checked }: Pick<Batch, "reps" | "checked">): NewResult {
  const { taskId, backendId, rep, status, success, verification } = result;
  const hasVerdict = (checked || verification) && (status === "passed" || status === "failed");
  const failedOtherwise = !success && verification?.passed !== false;
  const warnings = failedOtherwise ? [`This result did not pass: ${result.error}`] : [];
  return {
    name: `${taskId}/${backendId}${reps > 1 ? `#${rep}` : ""}`,
    ...checkOutcome(result, warnings),
    verdict: hasVerdict ? status : undefined,
  };
}

export const resultEvent = (data: BatchResult): BatchEvent => ({
  event: data.success ? "task.completed" : "task.failed",
  data,
});

export const withTotals = (store: Store, batch: Batch): Batch & ReturnType<typeof totalsOf> => ({
  ...batch,
  ...totalsOf(batch, resultsOf(store, batch)),
});

export function* storedEvents(store: Store, batch: Batch): Generator<BatchEvent> {
  yield { event: "batch.started", data: batch };
  for (const result of resultsOf(store, batch)) yield resultEvent(result);
  yield { event: "batch.completed", data: withTotals(store, batch) };
}
