import { errorFromBody } from "../api/error-body.ts";
import type { ErrorCode, TangleError } from "../base/errors.ts";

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
