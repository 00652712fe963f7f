import type { ErrorCode, TangleError } from "../base/errors.ts";
import { sanitise } from "./sanitise.ts";
import type { Style } from "./terminal.ts";

export const EXIT = {
  failure: 1,
  usage: 64,
  badData: 65,
  unavailable: 69,
  rateLimited: 75,
  unauthorised: 77,
  misconfigured: 78,
  SIGINT: 130,
  SIGPIPE: 141,
  SIGTERM: 143,
} as const;

/** Any other code exits 1. */
const CODES_BY_EXIT: [exitCode: number, codes: ErrorCode[]][] = [
  // VALIDATION_ERROR is here because requests are built from flags. A bad file is caught earlier, as FILE_INVALID.
  [EXIT.usage, ["USAGE", "UNSUPPORTED", "VALIDATION_ERROR", "GRAPH_PARAM_INVALID", "GATE_CHOICE_INVALID"]],
  [EXIT.badData, ["FILE_INVALID", "PROFILE_INVALID", "GRAPH_INVALID", "SOURCE_INVALID", "INVALID_TEXT_PART"]],
  [EXIT.badData, ["LIMIT_EXCEEDED", "STATE_TOO_NEW", "STATE_DAMAGED"]],
  [EXIT.unavailable, ["UNAVAILABLE", "NETWORK_ERROR", "DISK_FULL", "RUNTIME_UNAVAILABLE", "PROVIDER_UNAVAILABLE"]],
  [EXIT.unavailable, ["HARNESS_UNAVAILABLE", "SEAT_NONE_DETECTED", "BRAID_UNAVAILABLE"]],
  [EXIT.rateLimited, ["PROVIDER_RATE_LIMITED", "QUOTA_EXCEEDED", "CONCURRENT_LIMIT"]],
  [EXIT.unauthorised, ["UNAUTHORIZED", "PROVIDER_AUTH", "CREDENTIALS_MISSING", "CONNECTION_REQUIRED"]],
  [EXIT.misconfigured, ["SECRET_MISSING", "PRICE_UNKNOWN", "MODEL_UNKNOWN", "HARNESS_MODEL_UNSUPPORTED"]],
  [EXIT.misconfigured, ["PROVIDER_BILLING", "PAYMENT_REQUIRED"]],
];

export function exitCodeOf({ code, advice }: TangleError): number {
  if (advice.status === 401) return EXIT.unauthorised;
  const [listed] = CODES_BY_EXIT.find(([, codes]) => codes.includes(code as ErrorCode)) ?? [];
  return listed ?? (advice.status === 429 ? EXIT.rateLimited : EXIT.failure);
}

export interface ErrorDocument {
  ok: false;
  runId?: string;
  error: Record<string, unknown>;
}

/** A run that the error belongs to is named both at the top and in the error. */
export function errorDocument(error: TangleError, runId?: string): ErrorDocument {
  const { cause, nextStep, fix, requestId, status, details } = error.advice;
  return {
    ok: false,
    ...(runId && { runId }),
    error: {
      ...(runId && { runId }),
      code: error.code,
      message: error.summary,
      what: error.message,
      cause: cause ?? null,
      nextStep: nextStep ?? null,
      fix: fix ? { command: fix } : null,
      retryable: error.retryable,
      requestId: requestId ?? null,
      status: status ?? null,
      details,
    },
  };
}

export function errorText({ message, advice }: TangleError, { bold, cyan, dim, red }: Style): string {
  const clean = (text: string): string => sanitise(text).trim().replaceAll("\n", "\n    ");
  const status = advice.status ? ` (HTTP ${advice.status})` : "";
  const lines = [`${red("✗")} ${bold(clean(message))}${status}${advice.cause ? ` — ${clean(advice.cause)}` : ""}`];
  if (advice.nextStep) lines.push(`  ${dim("→ next:")} ${clean(advice.nextStep)}`);
  if (advice.fix) lines.push(`  ${dim("→ run:")} ${cyan(clean(advice.fix))}`);
  return lines.join("\n");
}
