import { type ErrorCode, TangleError } from "../base/errors.ts";
import { fieldsOf, textIn } from "../base/fields.ts";

/** The hosted service lists what is wrong with a request as `[{path, message}]`. */
function faultsIn(details: unknown): string | undefined {
  const faults = Array.isArray(details) ? details.map(fieldsOf) : [];
  return textIn(faults.map(({ path, message }) => [path, message].filter(textIn).join(": ")).join("; "));
}

/** Reads `{error: {code, message, …}}`, `{error: "text", code?}` or `{message}`, trusting no field's type. */
export function errorFromBody(body: unknown, fallback: { code: ErrorCode; message: string }): TangleError {
  const outer = fieldsOf(body);
  const error = fieldsOf(outer.error);
  return TangleError.fromWire({
    code: textIn(error.code) ?? textIn(outer.code) ?? fallback.code,
    message: textIn(error.message) ?? textIn(outer.message) ?? textIn(outer.error) ?? fallback.message,
    cause: textIn(error.cause) ?? textIn(outer.detail) ?? faultsIn(error.details),
    nextStep: textIn(error.nextStep) ?? textIn(outer.nextStep),
    fix: textIn(error.fix) ?? textIn(fieldsOf(error.fix).command),
    status: typeof error.status === "number" ? error.status : undefined,
    requestId: textIn(error.requestId) ?? textIn(outer.requestId),
    details: error.details ? fieldsOf(error.details) : undefined,
  });
}
