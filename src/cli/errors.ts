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

const EXIT_BY_CODE: ReadonlyMap<string, number> = new Map<ErrorCode, number>([
  ["USAGE", EXIT.usage],
  ["UNSUPPORTED", EXIT.usage],
  // Requests are built from flags; a bad file is caught earlier, as FILE_INVALID.
  ["VALIDATION_ERROR", EXIT.usage],
  ["FILE_INVALID", EXIT.badData],
  ["PROFILE_INVALID", EXIT.badData],
  ["SECRET_MISSING", EXIT.misconfigured],
  ["INVALID_TEXT_PART", EXIT.badData],
  ["LIMIT_EXCEEDED", EXIT.badData],
  ["STATE_TOO_NEW", EXIT.badData],
  ["STATE_DAMAGED", EXIT.badData],
  ["SOURCE_INVALID", EXIT.badData],
  ["HARNESS_UNAVAILABLE", EXIT.unavailable],
  ["RUNTIME_UNAVAILABLE", EXIT.unavailable],
  ["PROVIDER_UNAVAILABLE", EXIT.unavailable],
  ["NETWORK_ERROR", EXIT.unavailable],
  ["UNAVAILABLE", EXIT.unavailable],
  ["DISK_FULL", EXIT.unavailable],
  ["PROVIDER_RATE_LIMITED", EXIT.rateLimited],
  ["QUOTA_EXCEEDED", EXIT.rateLimited],
  ["CONCURRENT_LIMIT", EXIT.rateLimited],
  ["UNAUTHORIZED", EXIT.unauthorised],
  ["PROVIDER_AUTH", EXIT.unauthorised],
  ["CREDENTIALS_MISSING", EXIT.unauthorised],
  ["PRICE_UNKNOWN", EXIT.misconfigured],
  ["MODEL_UNKNOWN", EXIT.misconfigured],
  ["HARNESS_MODEL_UNSUPPORTED", EXIT.misconfigured],
  ["PROVIDER_BILLING", EXIT.misconfigured],
  ["PAYMENT_REQUIRED", EXIT.misconfigured],
  ["GRAPH_INVALID", EXIT.badData],
  ["GRAPH_PARAM_INVALID", EXIT.usage],
  ["GATE_CHOICE_INVALID", EXIT.usage],
  ["SEAT_NONE_DETECTED", EXIT.unavailable],
  ["BRAID_UNAVAILABLE", EXIT.unavailable],
  ["CONNECTION_REQUIRED", EXIT.unauthorised],
]);

export function exitCodeOf({ code, advice }: TangleError): number {
  if (advice.status === 401) return EXIT.unauthorised;
  return EXIT_BY_CODE.get(code) ?? (advice.status === 429 ? EXIT.rateLimited : EXIT.failure);
}

export interface ErrorDocument {
  ok: false;
  error: {
    code: string;
    message: string;
    what: string;
    cause: string | null;
    nextStep: string | null;
    fix: { command: string } | null;
    retryable: boolean;
    requestId: string | null;
    status: number | null;
    details?: Record<string, unknown>;
  };
}

export function errorDocument(error: TangleError): ErrorDocument {
  const { cause, nextStep, fix, requestId, status, details } = error.advice;
  return {
    ok: false,
    error: {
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
