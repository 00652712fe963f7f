import { type ErrorCode, TangleError } from "../base/errors.ts";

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
