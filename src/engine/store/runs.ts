// The stored shapes of runs and their results.
import type { BatchResult } from "../../api/batch/result.ts";
import type { RunResult, RunStatus } from "../../api/run.ts";
import type { WireError } from "../../base/errors.ts";
import type { SandboxFields, TemplatePlan } from "./templates.ts";

export interface RunRecord<Spec = unknown, State = unknown> {
  id: string;
  kind: string;
  /** The run that started it, and that it goes with. */
  parentId?: string;
  key?: string;
  name?: string;
  project?: string;
  task: string;
  /** What it said of its work, for a kind whose result is no single agent's. */
  answer?: string;
  spec: Spec;
  /** What its kind must know without reading its log. Keep it small. */
  state?: State;
  /** What its sandboxes start from. The source is copied once, so a resumed run sees the same files. */
  template?: TemplatePlan;
  sandboxFields?: SandboxFields;
  /** `running` is true only while the engine that wrote it lives: see `Runs.current`. */
  status: RunStatus;
  waitingFor?: string;
  error?: WireError;
  /** A run that is neither detached nor keyed stops when its client goes away. */
  detached: boolean;
  /** It stopped only because its engine did, so it goes on as soon as somebody brings its keys. */
  resumesItself?: boolean;
  /** The names of the variables and secrets that it was given. Their values are never stored. */
  keyNames: string[];
  secretNames: string[];
  /** The last result that was applied to a working tree. */
  applied?: string;
  createdAt: string;
  endedAt?: string;
}

export interface RunResultRecord extends RunResult {
  /** `<runId>/<name>`. */
  id: string;
  runId: string;
  /** The commit that its changes lead to. */
  commitId?: string;
}

export type Spent = Pick<BatchResult, "usage" | "costUsd">;

/** One execution of a batch. Each has a row of its own, so that no record grows with the batch. */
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
