import * as v from "valibot";
import { type ErrorCode, TangleError } from "./errors.ts";

const isMissing = ({ received, path }: v.BaseIssue<unknown>): boolean =>
  received === "undefined" && path?.at(-1)?.origin === "key";

function problemOf(issue: v.BaseIssue<unknown>): string {
  if (issue.expected === "never") return "is not a known field";
  if (isMissing(issue)) return "is missing";
  // The library would quote the value, and in YAML `token:abc` with no space makes text of a whole section.
  if (issue.message.startsWith("Invalid type: Expected Object ")) return "must be an object";
  if (issue.message.startsWith("Invalid type: Expected Array ")) return "must be a list";
  return issue.message;
}

export function describeIssue(issue: v.BaseIssue<unknown>): string {
  const path = v.getDotPath(issue);
  const problem = problemOf(issue);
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
