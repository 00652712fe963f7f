import type { Score } from "../../api/batch/harbor.ts";
import type { BatchBackend, BatchRequest, BatchTask } from "../../api/batch/request.ts";
import type { Batch, ExecutionKey } from "../../api/batch/result.ts";
import type { Verification } from "../../api/verification.ts";
import type { TangleError } from "../../base/errors.ts";
import type { BatchResultRecord } from "../../engine/store/runs.ts";
import type { SandboxRecord } from "../../engine/store/store.ts";
import type { SandboxTemplate } from "../../engine/store/templates.ts";
import type { ActiveRun } from "../kind.ts";
import type { BatchKind } from "./records.ts";

/** What all of a batch's executions share. */
export interface ActiveBatch {
  run: ActiveRun<BatchKind>;
  batch: Batch;
  request: BatchRequest;
  templateFor(task: BatchTask): Promise<SandboxTemplate>;
}

/** One task on one backend, once. */
export interface Assignment {
  index: number;
  key: ExecutionKey;
  task: BatchTask;
  backend: BatchBackend;
}

export interface Attempt extends ActiveBatch, Assignment {
  earlier?: BatchResultRecord;
  onWarning(code: string, message: string): void;
}

export interface Outcome {
  error?: TangleError;
  durationMs: number;
  changesId?: string;
  verification?: Verification;
  score?: Score;
  model?: string;
  sandbox?: SandboxRecord;
}
