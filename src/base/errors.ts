/** Every error code, with the HTTP status that the API answers it with. */
const STATUS_BY_CODE = {
  USAGE: 400,
  VALIDATION_ERROR: 400,
  INVALID_TEXT_PART: 400,
  FILE_INVALID: 400,
  PROFILE_INVALID: 400,
  SECRET_MISSING: 400,
  LIMIT_EXCEEDED: 413,
  /** A flag that the runtime, harness or target cannot honour. */
  UNSUPPORTED: 400,
  UNAUTHORIZED: 401,
  PAYMENT_REQUIRED: 402,
  FORBIDDEN: 403,
  NOT_FOUND: 404,
  CONFLICT: 409,
  INVALID_STATE: 409,
  IN_PROGRESS: 409,
  QUOTA_EXCEEDED: 429,
  CONCURRENT_LIMIT: 429,
  CAPACITY_EXHAUSTED: 503,
  UNAVAILABLE: 503,
  NETWORK_ERROR: 503,
  STREAM_INTERRUPTED: 503,
  TIMEOUT: 504,
  /** A spawned process passed its own time limit. */
  PROCESS_TIMEOUT: 408,
  CANCELLED: 499,
  INTERNAL: 500,

  /** The local engine is of another build and has stepped down; the client starts a new one. */
  ENGINE_REPLACED: 409,
  STATE_TOO_NEW: 409,
  /** The database is missing, empty or damaged, and the home holds work that it described. */
  STATE_DAMAGED: 409,
  DISK_FULL: 507,
  /** One sandbox passed its own limit. The machine is fine. */
  MEMORY_LIMIT: 422,
  DISK_LIMIT: 422,
  RUNTIME_UNAVAILABLE: 400,
  SANDBOX_LOST: 503,
  SETUP_FAILED: 422,
  SOURCE_INVALID: 400,
  APPLY_CONFLICT: 409,
  /** Now is not the moment, or this is not the place. `--force` applies anyway. */
  APPLY_REFUSED: 409,
  UNSAFE_CHANGE: 422,

  HARNESS_UNAVAILABLE: 400,
  HARNESS_MODEL_UNSUPPORTED: 400,
  CREDENTIALS_MISSING: 400,
  PROVIDER_AUTH: 502,
  PROVIDER_BILLING: 502,
  PROVIDER_RATE_LIMITED: 502,
  PROVIDER_UNAVAILABLE: 502,
  MODEL_UNKNOWN: 502,
  AGENT_FAILED: 422,
  /** The agent asked something, with nobody there to answer. */
  AWAITING_QUESTION: 409,
  BUDGET_EXHAUSTED: 402,
  PRICE_UNKNOWN: 400,
  /** The agent called a Hub action that the user has to approve first. */
  APPROVAL_REQUIRED: 409,
  VERIFY_FAILED: 422,
  VERIFY_TIMEOUT: 422,
  /** There was a check, and no diff for it to prove. */
  NO_CHANGES: 422,
  /** The work passes its own version of the tests, and not the source's. */
  TESTS_CHANGED: 422,
  /** The files do not hold the diff that a receipt is for. */
  DIFF_MISMATCH: 409,
  /** `--apply` held back because the agent changed protected files. */
  PROTECTED_CHANGED: 409,

  GRAPH_INVALID: 400,
  /** A graph's parameter is missing, unknown or of the wrong type. */
  GRAPH_PARAM_INVALID: 400,
  SEAT_NONE_DETECTED: 400,
  CONNECTION_REQUIRED: 400,
  GATE_ANSWER_REQUIRED: 409,
  GATE_CHOICE_INVALID: 400,
  /** Ctrl-C. */
  RUN_STOPPED: 499,
  /** The graph took a route to a stop. */
  GRAPH_STOPPED: 422,
  /** The graph had nowhere to go: no route, a loop's cap, a busy target or a join that cannot fill. */
  GRAPH_STUCK: 422,
  COMMAND_FAILED: 422,
  /** An agent's answer never fitted its node's schema. */
  OUTPUT_INVALID: 422,
  MERGE_CONFLICT: 409,
  /** The fault is not the graph's, or no allowed patch mends it. */
  REPAIR_DECLINED: 422,
  BRAID_UNAVAILABLE: 400,
  BRAID_FAILED: 502,
} as const;

export type ErrorCode = keyof typeof STATUS_BY_CODE;

const RETRYABLE: ReadonlySet<string> = new Set<ErrorCode>([
  "IN_PROGRESS",
  "CAPACITY_EXHAUSTED",
  "UNAVAILABLE",
  "NETWORK_ERROR",
  "STREAM_INTERRUPTED",
  "TIMEOUT",
  "SANDBOX_LOST",
  "PROVIDER_RATE_LIMITED",
  "PROVIDER_UNAVAILABLE",
]);

/** As the system, SQLite and programs such as git put it. A bare ENOSPC may be a limit on namespaces. */
const NO_ROOM = /ENOSPC:|EDQUOT|no space left on device|disk quota exceeded|database or disk is full/i;
/** These quote a program that may have failed only for lack of room. */
const MAY_HIDE_FULL_DISK = /^(INTERNAL|UNAVAILABLE|RUNTIME_UNAVAILABLE|SANDBOX_LOST|SOURCE_INVALID|UNSAFE_CHANGE)$/;

export interface ErrorAdvice {
  /** Why it happened. */
  cause?: string;
  /** What to do, as a sentence. */
  nextStep?: string;
  /** The command that does it. */
  fix?: string;
  /** The HTTP status, when a remote host or a provider answered with one. */
  status?: number;
  requestId?: string;
  details?: Record<string, unknown>;
}

/** An error as it crosses the API and the guest's channel. Other servers may send codes that are not ours. */
export interface WireError extends ErrorAdvice {
  code: ErrorCode | (string & {});
  message: string;
}

/** The one error type: what happened, why, and the command that fixes it. */
export class TangleError extends Error {
  readonly code: WireError["code"];
  readonly advice: ErrorAdvice;

  constructor(code: ErrorCode, what: string, advice: ErrorAdvice = {}) {
    super(what);
    this.name = "TangleError";
    this.code = code;
    this.advice = advice;
  }

  static fromWire({ code, message, ...advice }: WireError): TangleError {
    return new TangleError(code as ErrorCode, message, advice);
  }

  /** Wraps anything thrown; what is not already coded becomes INTERNAL, unless a full disk explains it. */
  static from(thrown: unknown): TangleError {
    const error =
      thrown instanceof TangleError
        ? thrown
        : new TangleError("INTERNAL", "Something unexpected went wrong", { cause: messageOf(thrown) });
    const { cause = "" } = error.advice;
    return MAY_HIDE_FULL_DISK.test(error.code) && NO_ROOM.test(cause) ? diskFull(cause) : error;
  }

  /** What happened and why, as one sentence. */
  get summary(): string {
    return this.advice.cause ? `${this.message}: ${this.advice.cause}` : this.message;
  }

  get retryable(): boolean {
    return RETRYABLE.has(this.code);
  }

  get httpStatus(): number {
    return STATUS_BY_CODE[this.code as ErrorCode] ?? 500;
  }

  toWire(): WireError {
    return { code: this.code, message: this.message, ...this.advice };
  }
}

export const diskFull = (cause: string): TangleError =>
  new TangleError("DISK_FULL", "The disk is full", {
    cause,
    nextStep: "Make room, then run this again or resume it. What was stored is kept.",
    fix: "tangle prune",
  });

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

/** The `code` of a system error, such as ENOENT. */
export function errnoOf(thrown: unknown): string | undefined {
  return (thrown as { code?: string } | undefined)?.code;
}
