// The kind of run that `supervise` starts: a model splits a task among agents, whose work is merged.
import * as v from "valibot";
import type { HarnessId, ModelApi } from "../base/names.ts";
import { Text } from "../base/validate.ts";
import { Topic } from "./about.ts";
import { Budget, type BudgetState } from "./budget.ts";
import type { Changes } from "./changes.ts";
import type { Cost } from "./usage.ts";
import { type Verification, VerifyRequest } from "./verification.ts";

export const WORKER_HARNESSES = ["claude-code", "opencode", "codex", "kimi-code", "prime"] as const;

const Count = v.unwrap(Budget.entries.maxTokens);

export const SuperviseSpec = v.object({
  task: v.pipe(v.string(), v.regex(/\S/, "must not be empty")),
  harness: v.picklist(WORKER_HARNESSES),
  /** As `provider/model`. */
  model: v.optional(Text),
  maxTokens: Count,
  maxIterations: Count,
  maxWorkers: v.optional(Count),
  verify: v.optional(VerifyRequest),
  topic: v.optional(Topic),
});
export type SuperviseSpec = v.InferOutput<typeof SuperviseSpec>;

/** What a run may be resumed with. */
export const RaisedCaps = v.pick(Budget, ["maxTokens", "maxIterations"]);
export type RaisedCaps = v.InferOutput<typeof RaisedCaps>;

export interface SelectedModel {
  provider: string;
  model: string;
  api: ModelApi;
}

/** Everything that is decided when a run starts. */
export interface SupervisorPlan extends Omit<SuperviseSpec, "harness"> {
  /** Absent when each role has its own. */
  harness?: HarnessId;
  /** The supervisor's own model. With none, an agent on the user's login takes its place. */
  lead: SelectedModel | null;
  /** Workers start from its template, and it ends up holding the result. */
  sandboxId: string;
}

export type WorkerStatus =
  | "running"
  | "merged"
  | "conflict"
  | "awaiting_question"
  | "budget_exhausted"
  | "failed"
  | "cancelled"
  | "interrupted"
  /** An analyst has said what it found. */
  | "reported";

export interface WorkerReport extends Cost {
  workerId: string;
  label: string;
  /** Its node, in a graph. */
  role?: string;
  task: string;
  status: WorkerStatus;
  /** Its last answer, question or error. */
  message: string;
  /** Work in its sandbox that its changes left out, and how to get it. */
  notes?: string[];
  /** Set while its sandbox is kept. */
  sandboxId?: string;
}

export interface SupervisorReport extends Cost {
  runId: string;
  status: "completed" | "stopped" | "budget_exhausted" | "cancelled" | "failed" | "running" | "interrupted";
  summary?: string;
  sandboxId: string;
  changes: Changes;
  verification?: Verification;
  supervisor: Cost;
  workers: WorkerReport[];
  budget?: BudgetState;
}
