import * as v from "valibot";
import { type ErrorCode, TangleError } from "./errors.ts";

const MAX_NAMED_FIELDS = 50;

export const Text = v.pipe(v.string(), v.nonEmpty("must not be empty"), v.excludes("\0", "must not hold a NUL byte"));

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

const isContainer = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null;

/** The paths of the fields that parsing left out. A null asks for nothing. */
function* droppedFields(input: unknown, output: unknown, within = ""): Generator<string> {
  if (input === output || !isContainer(input) || !isContainer(output)) return;
  for (const [key, value] of Object.entries(input)) {
    if (Object.hasOwn(output, key)) yield* droppedFields(value, output[key], `${within}${key}.`);
    else if (value !== null) yield within + key;
  }
}

function* undeclaredFields(schema: v.GenericSchema, input: unknown): Generator<string> {
  const forms = ("options" in schema ? schema.options : [schema]) as { entries?: object }[];
  if (!isContainer(input) || Array.isArray(input)) return;
  for (const key in input) if (forms.every(({ entries }) => entries && !Object.hasOwn(entries, key))) yield key;
}

/** As `validate`, but a field that the schema would drop, however deep, is refused by name. */
export function validateWhole<Schema extends v.GenericSchema>(
  schema: Schema,
  input: unknown,
  code: ErrorCode,
  what: string,
  config?: v.Config<v.InferIssue<Schema>>,
): v.InferOutput<Schema> {
  const { success, output, issues = [] } = v.safeParse(schema, input, config);
  // After a failure the output may be cut short, so only the top level can be told.
  const dropped = success ? droppedFields(input, output) : undeclaredFields(schema, input);
  const unknown = [...dropped.take(MAX_NAMED_FIELDS)];
  const problems = [...issues.map(describeIssue), ...unknown.map((path) => `${path}: is not a known field`)];
  if (problems.length === 0) return output;
  throw new TangleError(code, what, { cause: [...new Set(problems)].join("; ") });
}
