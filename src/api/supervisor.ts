import type { HarnessId } from "../base/names.ts";
import type { BudgetState } from "./budget.ts";
import type { Changes } from "./changes.ts";
import type { Verification, VerifyRequest } from "./prompt.ts";
import type { Cost, SelectedModel } from "./supervisor-api.ts";

export const WORKER_HARNESSES = ["claude-code", "opencode", "codex", "kimi-code", "prime"] as const;

/** Everything that is settled when a run starts. */
export interface SupervisorPlan {
  task: string;
  /** Absent when each role has its own. */
  harness?: HarnessId;
  model?: string;
  maxTokens: number;
  maxIterations: number;
  maxWorkers?: number;
  verify?: VerifyRequest;
  /** The supervisor's own model. With none, an agent on the user's login takes its place. */
  lead: SelectedModel | null;
  /** Workers are forks of it, and it ends up holding the result. */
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
  status: "completed" | "stopped" | "budget_exhausted" | "cancelled" | "failed";
  summary?: string;
  sandboxId: string;
  changes: Changes;
  verification?: Verification;
  supervisor: Cost;
  workers: WorkerReport[];
  budget?: BudgetState;
}
