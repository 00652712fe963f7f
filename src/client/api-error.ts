import { type ErrorCode, TangleError } from "../base/errors.ts";

const CODE_BY_STATUS: Record<number, ErrorCode> = {
  400: "VALIDATION_ERROR",
  401: "UNAUTHORIZED",
  402: "PAYMENT_REQUIRED",
  403: "FORBIDDEN",
  404: "NOT_FOUND",
  409: "CONFLICT",
  413: "LIMIT_EXCEEDED",
  429: "QUOTA_EXCEEDED",
  502: "UNAVAILABLE",
  503: "UNAVAILABLE",
  504: "TIMEOUT",
};

type Fields = Record<string, unknown>;
const fieldsOf = (value: unknown): Fields => (typeof value === "object" && value !== null ? (value as Fields) : {});
const textOf = (value: unknown): string | undefined => (typeof value === "string" && value ? value : undefined);

/** The hosted service lists what is wrong with a request as `[{path, message}]`. */
function faultsIn(details: unknown): string | undefined {
  const faults = Array.isArray(details) ? details.map(fieldsOf) : [];
  return textOf(faults.map(({ path, message }) => [path, message].filter(textOf).join(": ")).join("; "));
}

/** Reads `{error: {code, message, …}}`, `{error: "text", code?}` or `{message}`, trusting no field's type. */
export function errorFromBody(body: unknown, fallback: { code: ErrorCode; message: string }): TangleError {
  const outer = fieldsOf(body);
  const error = fieldsOf(outer.error);
  return TangleError.fromWire({
    code: textOf(error.code) ?? textOf(outer.code) ?? fallback.code,
    message: textOf(error.message) ?? textOf(outer.message) ?? textOf(outer.error) ?? fallback.message,
    cause: textOf(error.cause) ?? textOf(outer.detail) ?? faultsIn(error.details),
    nextStep: textOf(error.nextStep) ?? textOf(outer.nextStep),
    fix: textOf(error.fix) ?? textOf(fieldsOf(error.fix).command),
    status: typeof error.status === "number" ? error.status : undefined,
    requestId: textOf(error.requestId) ?? textOf(outer.requestId),
    details: error.details ? fieldsOf(error.details) : undefined,
  });
}

export async function errorFromResponse(response: Response, remote: boolean): Promise<TangleError> {
  const { status, headers } = response;
  const fallback = { code: CODE_BY_STATUS[status] ?? "INTERNAL", message: `The request was answered with ${status}` };
  const error = errorFromBody(await response.json().catch(() => undefined), fallback);
  // That the local engine speaks HTTP is nothing its user needs to hear about.
  if (!remote) return error;
  error.advice.status ??= status;
  error.advice.requestId ??= headers.get("x-request-id") ?? undefined;
  return error;
}
