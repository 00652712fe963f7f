// The stored outcome of each execution of a batch: a row each, so that no record grows with the batch.
import type { BatchResult } from "../../api/batch/result.ts";

export type Spent = Pick<BatchResult, "usage" | "costUsd">;

export interface BatchResultRecord {
  /** `<batchId>/<index>`. */
  id: string;
  batchId: string;
  /** How many attempts have ended, and are counted in `result`. */
  attempts: number;
  /** Another attempt was to follow. */
  unfinished?: boolean;
  /** Set while the last attempt waits only for its check: what those before it spent. */
  spentBefore?: Spent;
  result: BatchResult;
}
