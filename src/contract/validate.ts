import * as v from "valibot";
import { type ErrorCode, TangleError } from "./errors.ts";

const isMissing = ({ received, path }: v.BaseIssue<unknown>): boolean =>
  received === "undefined" && path?.at(-1)?.origin === "key";

export function describeIssue(issue: v.BaseIssue<unknown>): string {
  const path = v.getDotPath(issue);
  const problem = issue.expected === "never" ? "is not a known field" : isMissing(issue) ? "is missing" : issue.message;
  return path ? `${path}: ${problem}` : problem;
}

/** Parses `input`, or throws one error that names every problem by its path. */
export function validate<Schema extends v.GenericSchema>(
  schema: Schema,
  input: unknown,
  code: ErrorCode,
  what: string,
): v.InferOutput<Schema> {
  const parsed = v.safeParse(schema, input);
  if (parsed.success) return parsed.output;
  throw new TangleError(code, what, { cause: parsed.issues.map(describeIssue).join("; ") });
}
