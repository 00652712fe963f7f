import type { WireError } from "../../base/errors.ts";

export const MAX_EXECUTIONS = 100_000;

export const BATCH_ID = {
  pattern: /^[A-Za-z0-9][\w.-]{0,127}$/,
  expected: "1 to 128 letters, digits or ._- and start with a letter or digit",
};

/** An idempotency key or a reuse key. */
export const BATCH_KEY = { pattern: /^[!-~]{1,128}$/, expected: "1 to 128 printable ASCII characters with no spaces" };

/** Backends with no agent: one applies a task's known solution, and the other does nothing. */
export const CONTROLS = ["oracle", "none"] as const;
type ControlType = (typeof CONTROLS)[number];
export const isControl = (type: string | undefined): type is ControlType => CONTROLS.includes(type as ControlType);

export const RESULT_STATUSES = ["passed", "failed", "errored", "cancelled", "budget_exhausted"] as const;
export type ResultStatus = (typeof RESULT_STATUSES)[number];

/** Only these say anything about the agent. The rest stay out of pass rates, and run again when a batch is resent. */
export const isVerdict = (status: ResultStatus): boolean => status === "passed" || status === "failed";

/** Any other error is the infrastructure's. */
const STATUS_BY_CODE: Readonly<Record<string, ResultStatus>> = {
  AGENT_FAILED: "failed",
  AWAITING_QUESTION: "failed",
  APPROVAL_REQUIRED: "failed",
  TIMEOUT: "failed",
  MEMORY_LIMIT: "failed",
  DISK_LIMIT: "failed",
  VERIFY_FAILED: "failed",
  VERIFY_TIMEOUT: "failed",
  NO_CHANGES: "failed",
  TESTS_CHANGED: "failed",
  GRAPH_STOPPED: "failed",
  GRAPH_STUCK: "failed",
  COMMAND_FAILED: "failed",
  OUTPUT_INVALID: "failed",
  MERGE_CONFLICT: "failed",
  BUDGET_EXHAUSTED: "budget_exhausted",
  CANCELLED: "cancelled",
};

export function statusOf(error: Pick<WireError, "code" | "details"> | undefined): ResultStatus {
  if (!error) return "passed";
  return error.details?.providerStalled ? "errored" : (STATUS_BY_CODE[error.code] ?? "errored");
}
