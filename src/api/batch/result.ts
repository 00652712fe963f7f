import type { WireError } from "../../base/errors.ts";
import type { Verification } from "../prompt.ts";
import type { ProgressEvent } from "../sandbox.ts";
import type { PairedDifference } from "../statistics.ts";
import type { Usage } from "../usage.ts";
import type { ResultStatus } from "./names.ts";
import type { BatchTotals } from "./totals.ts";

export interface ExecutionKey {
  taskId: string;
  backendId: string;
  /** From 1. */
  rep: number;
}

/** One task on one backend, once. Fields from `status` on are ours. Tokens and cost cover every attempt. */
export interface BatchResult extends ExecutionKey {
  backendType: string;
  success: boolean;
  durationMs: number;
  retries: number;
  resultSummary?: string;
  error?: string;
  status: ResultStatus;
  /** Its place in the batch, which names it in GET /v1/batches/{id}/results/{index}/transcript. */
  index: number;
  errorCode?: string;
  response: string;
  usage: Usage;
  costUsd: number | null;
  /** GET /v1/changes/{id} has the rest, for as long as the batch is kept. */
  changes?: { id: string; files: number; additions: number; deletions: number };
  verification?: Verification;
  /** Work that the diff leaves out, and how to get it. */
  notes?: string[];
  /** In a persistent batch, or when the sandbox is kept for the work in `notes`. */
  sandboxId?: string;
}

/** An item of GET /v1/batches. */
export interface Batch {
  batchId: string;
  /** The same as `batchId`. The hosted service has no runs. */
  runId?: string;
  idempotencyKey?: string;
  /** `interrupted`: the engine stopped first. Sending the batch again with its key, or its id as the key, goes on. */
  status: "running" | "completed" | "cancelled" | "interrupted";
  createdAt: string;
  source?: string;
  totalTasks: number;
  reps: number;
  backends: { id: string; type: string; model?: string }[];
  /** Every task has a check. Otherwise a pass may mean only that the agent finished. */
  checked: boolean;
  cleanup: { mode: "release" | "persistent" | "grace" };
  counts?: Record<ResultStatus, number>;
}

/** The batch stream. GET /v1/batches/{id} sends the same for what is stored, without waiting for more. */
export type BatchEvent =
  | ProgressEvent
  | { event: "batch.started"; data: Batch }
  | { event: "warning"; data: { message: string } }
  | { event: "task.started"; data: ExecutionKey }
  | { event: "task.retry"; data: ExecutionKey & { attempt: number; error: string } }
  | { event: "task.completed" | "task.failed"; data: BatchResult }
  | { event: "batch.completed"; data: Batch & BatchTotals }
  | { event: "batch.failed" | "error"; data: { error: WireError } };

/** One time that a dataset's test split was read. */
export interface Unsealing {
  at: string;
  reason: string;
  arms: string[];
}

/** What `graph improve` adds to a batch, whose tasks are then its cases and whose backends are its arms. */
export interface Measurement {
  dataset: string;
  split: string;
  /** Each later arm against the first. */
  differences: (PairedDifference & { id: string })[];
  unsealed: Unsealing[];
}

export type BatchDocument = Batch & BatchTotals & { results: BatchResult[]; measurement?: Measurement };
