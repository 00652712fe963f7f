// The stored shapes of a batch, and reading them back.
import { join } from "node:path";
import type { BatchBackend, BatchRequest, BatchTask } from "../../api/batch/request.ts";
import type { Batch, BatchEvent, BatchResult, ExecutionKey } from "../../api/batch/result.ts";
import { totalsOf } from "../../api/batch/totals.ts";
import { TangleError } from "../../base/errors.ts";
import type { Engine } from "../../engine/engine.ts";
import type { Store } from "../../engine/store/store.ts";
import type { SandboxTemplate } from "../../engine/store/templates.ts";

export interface BatchRecord {
  id: string;
  idempotencyKey?: string;
  /** Of the request, less what may differ when it is sent again. */
  fingerprint: string;
  batch: Batch;
  /** Taken once, so that every execution and every rerun starts from the same files. */
  template: SandboxTemplate;
}

export type Spent = Pick<BatchResult, "usage" | "costUsd">;

export interface ResultRecord {
  /** `<batchId>/<index>`. */
  id: string;
  batchId: string;
  /** How many attempts have been settled into `result`. */
  attempts: number;
  /** Another attempt was to follow. */
  unfinished?: boolean;
  /** Set while the last attempt waits only for its check, and so is not yet settled: what those before it spent. */
  spentBefore?: Spent;
  result: BatchResult;
}

/** One task on one backend, once. */
export interface Assignment {
  index: number;
  key: ExecutionKey;
  task: BatchTask;
  backend: BatchBackend;
}

export const batchesFolder = (home: string): string => join(home, "batches");
export const transcriptPath = (home: string, batchId: string, index: number): string =>
  join(batchesFolder(home), batchId, `${index}.jsonl`);

/** Backends take turns, so that a batch that is cut short still compares them on the same tasks. */
export function* assignmentsOf({ tasks, backends, reps = 1 }: BatchRequest): Generator<Assignment> {
  let index = 0;
  for (let rep = 1; rep <= reps; rep++) {
    for (const task of tasks) {
      for (const backend of backends)
        yield { index: index++, key: { taskId: task.id, backendId: backend.id, rep }, task, backend };
    }
  }
}

export const lookUpBatch = ({ batches }: Store, idOrKey: string): BatchRecord | undefined =>
  batches.get(idOrKey) ?? batches.latest("idempotencyKey", idOrKey);

export function findBatch({ store }: Engine, idOrKey: string): BatchRecord {
  const record = lookUpBatch(store, idOrKey);
  if (record) return record;
  throw new TangleError("NOT_FOUND", `There is no batch ${idOrKey}`, { fix: "tangle batch list" });
}

/** One at a time, so that a batch of any size is never held whole. */
function* resultsOf({ results }: Store, { batchId, totalTasks, backends, reps }: Batch): Generator<BatchResult> {
  for (let index = 0; index < totalTasks * backends.length * reps; index++) {
    const record = results.get(`${batchId}/${index}`);
    if (record) yield record.result;
  }
}

export const resultEvent = (data: BatchResult): BatchEvent => ({
  event: data.success ? "task.completed" : "task.failed",
  data,
});

export const closingEvent = (store: Store, batch: Batch): BatchEvent & { event: "batch.completed" } => ({
  event: "batch.completed",
  data: { ...batch, ...totalsOf(batch, resultsOf(store, batch)) },
});

export function* storedEvents(store: Store, batch: Batch): Generator<BatchEvent> {
  yield { event: "batch.started", data: batch };
  for (const result of resultsOf(store, batch)) yield resultEvent(result);
  yield closingEvent(store, batch);
}
