// What a batch reports: its results, their totals, and its stream of events.
import * as v from "valibot";
import type { EventOf } from "../route.ts";
import { CostUsd, DiffSize, Failure, MaybeText, PROGRESS_EVENTS, Strings, Usage } from "../schemas.ts";
import { Receipt, Verification } from "../verification.ts";
import { Score } from "./harbor.ts";
import { RESULT_STATUSES } from "./names.ts";

const Counts = v.object(v.entriesFromList(RESULT_STATUSES, v.number()));

export const ExecutionKey = v.object({
  taskId: v.string(),
  backendId: v.string(),
  /** From 1. */
  rep: v.number(),
});
export type ExecutionKey = v.InferOutput<typeof ExecutionKey>;

/** One task on one backend, once. Fields from `status` on are ours. Tokens and cost cover every attempt. */
const BatchResult = v.object({
  ...ExecutionKey.entries,
  backendType: v.string(),
  success: v.boolean(),
  durationMs: v.number(),
  retries: v.number(),
  resultSummary: MaybeText,
  error: MaybeText,
  status: v.picklist(RESULT_STATUSES),
  /** Its place in the batch, which names it in GET /v1/batches/{id}/results/{index}/transcript. */
  index: v.number(),
  errorCode: MaybeText,
  response: v.string(),
  usage: Usage,
  costUsd: CostUsd,
  /** GET /v1/changes/{id} has the rest, for as long as the batch is kept. */
  changes: v.optional(v.object({ id: v.string(), ...DiffSize.entries })),
  verification: v.optional(Verification),
  receipt: v.optional(Receipt),
  ...v.partial(Score).entries,
  /** Work that the diff leaves out, and how to get it. */
  notes: v.optional(Strings),
  /** In a persistent batch, or when the sandbox is kept for the work in `notes`. */
  sandboxId: MaybeText,
});
export type BatchResult = v.InferOutput<typeof BatchResult>;

export const Batch = v.object({
  batchId: v.string(),
  /** The same as `batchId`. The hosted service has no runs. */
  runId: MaybeText,
  idempotencyKey: MaybeText,
  /** `interrupted`: the engine stopped first. Sending the batch again with its key, or its id as the key, goes on. */
  status: v.picklist(["running", "completed", "cancelled", "interrupted"]),
  createdAt: v.string(),
  source: MaybeText,
  totalTasks: v.number(),
  reps: v.number(),
  backends: v.array(v.object({ id: v.string(), type: v.string(), model: MaybeText })),
  /** Every task has a check. Otherwise a pass may mean only that the agent finished. */
  checked: v.boolean(),
  cleanup: v.object({ mode: v.picklist(["release", "persistent", "grace"]) }),
  counts: v.optional(Counts),
});
export type Batch = v.InferOutput<typeof Batch>;

const Totals = v.object({
  totalSuccess: v.number(),
  /** Every result that is not a pass, whatever the reason. */
  totalFailure: v.number(),
  totalRetries: v.number(),
  /** Passes as a percentage of passes and failures. Results with no verdict are left out; with none it is 0. */
  successRate: v.number(),
  counts: Counts,
  usage: Usage,
  costUsd: CostUsd,
});
export type Totals = v.InferOutput<typeof Totals>;

const Interval = v.object({ low: v.number(), high: v.number() });
export type Interval = v.InferOutput<typeof Interval>;

const BackendTotals = v.object({
  backendId: v.string(),
  backendType: v.string(),
  model: MaybeText,
  ...Totals.entries,
  /** The 95% interval of `successRate`. Null with no verdicts. */
  interval: v.nullable(Interval),
  costPerPassUsd: CostUsd,
  /** The time of all its executions, over its passes. Null with none. */
  durationPerPassMs: v.nullable(v.number()),
  medianDurationMs: v.nullable(v.number()),
});
export type BackendTotals = v.InferOutput<typeof BackendTotals>;

/** Tasks that both have a verdict on, by who passed more often. */
const PairedComparison = v.object({ wins: v.number(), losses: v.number(), ties: v.number(), pValue: v.number() });
export type PairedComparison = v.InferOutput<typeof PairedComparison>;

const PairedDifference = v.object({
  id: v.string(),
  ...PairedComparison.entries,
  /** The mean lead in pass rate on the shared tasks, from -1 to 1. Null if there are none. */
  difference: v.nullable(v.number()),
  /** Its 95% interval. */
  interval: v.nullable(Interval),
  /** More than chance would give. */
  clear: v.boolean(),
});
export type PairedDifference = v.InferOutput<typeof PairedDifference>;

/** `id`, whose pass rate is no lower, against `other`. */
const Pair = v.object({
  ...PairedDifference.entries,
  other: v.string(),
  /** `pValue`, allowing for the number of pairs. It decides `clear`. */
  adjustedPValue: v.number(),
  /** About how many tasks in all would show the lead. Null if it is clear, or they share no task. */
  tasksNeeded: v.nullable(v.number()),
});
export type Pair = v.InferOutput<typeof Pair>;

/** What a backend with no agent shows about the tasks. */
const Control = v.object({
  backendId: v.string(),
  type: v.string(),
  /** How many tasks it has a verdict on. */
  tasks: v.number(),
  /** Tasks that `oracle` failed, or `none` passed, even once. */
  unexpected: Strings,
  /** Tasks that it ended with no verdict on. */
  noVerdict: Strings,
});
export type Control = v.InferOutput<typeof Control>;

const Comparison = v.object({
  /** The highest pass rate. */
  leader: v.string(),
  /** The leader, if it beats every other by more than chance would give. */
  winner: v.nullable(v.string()),
  against: v.array(v.object({ id: v.string(), ...PairedComparison.entries })),
  pairs: v.array(Pair),
});
export type Comparison = v.InferOutput<typeof Comparison>;

const BatchTotals = v.object({
  totalBackends: v.number(),
  totalExecutions: v.number(),
  ...Totals.entries,
  byBackend: v.record(v.string(), BackendTotals),
  /** Of the backends that have an agent. Absent with fewer than two, or no verdicts. */
  comparison: v.optional(Comparison),
  controls: v.optional(v.array(Control)),
});
export type BatchTotals = v.InferOutput<typeof BatchTotals>;

export const BATCH_EVENTS = {
  ...PROGRESS_EVENTS,
  "batch.started": Batch,
  warning: v.object({ message: v.string() }),
  "task.started": ExecutionKey,
  "task.retry": v.object({ ...ExecutionKey.entries, attempt: v.number(), error: v.string() }),
  "task.completed": BatchResult,
  "task.failed": BatchResult,
  "batch.completed": v.object({ ...Batch.entries, ...BatchTotals.entries }),
  "batch.failed": Failure,
};
export type BatchEvent = EventOf<typeof BATCH_EVENTS>;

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
  differences: PairedDifference[];
  unsealed: Unsealing[];
}

export type BatchDocument = Batch & BatchTotals & { results: BatchResult[]; measurement?: Measurement };
