import { type JSONPath, visit } from "jsonc-parser";
import * as v from "valibot";
import { TangleError } from "../../base/errors.ts";
import { parseUserJson } from "../user-file.ts";
import { AgentProfile } from "./schema.ts";
import { ADVICE_MARK } from "./shapes.ts";

const MAX_PRINTED = 100;

export interface ProfileProblem {
  /** As in `mcp.notes.args[0]`. Empty for the whole document. */
  path: string;
  line?: number;
  message: string;
  suggestion?: string;
}

function formatPath(steps: JSONPath): string {
  const format = (step: string | number): string =>
    typeof step === "string" && /^[\w$-]+$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`;
  return steps.map(format).join("").replace(/^\./, "");
}

/** The line of every key and item, and the keys that JSON.parse would silently overwrite. */
function survey(text: string): { lines: Map<string, number>; repeats: ProfileProblem[] } {
  const lines = new Map<string, number>();
  const repeats: ProfileProblem[] = [];
  const openObjects: Set<string>[] = [];
  const noteValue = (line: number, steps: JSONPath): void => {
    if (typeof steps.at(-1) === "number") lines.set(formatPath(steps), line + 1);
  };
  visit(text, {
    onObjectBegin(_offset, _length, line, _column, steps) {
      openObjects.push(new Set());
      noteValue(line, steps());
    },
    onObjectEnd: () => void openObjects.pop(),
    onArrayBegin: (_offset, _length, line, _column, steps) => noteValue(line, steps()),
    onLiteralValue: (_value, _offset, _length, line, _column, steps) => noteValue(line, steps()),
    onObjectProperty(key, _offset, _length, line, _column, steps) {
      const path = formatPath([...steps(), key]);
      const keys = openObjects.at(-1);
      if (keys?.has(key)) repeats.push({ path, line: line + 1, message: "is given twice", suggestion: "Keep one." });
      keys?.add(key);
      lines.set(path, line + 1);
    },
  });
  return { lines, repeats };
}

function explain(issue: v.BaseIssue<unknown>, lines: Map<string, number>): ProfileProblem {
  const steps = (issue.path ?? []).map(({ key }) => key) as JSONPath;
  const [message = "", ...advice] = issue.message.split(ADVICE_MARK);
  const path = formatPath(steps);
  // A missing field has no line, but the object that lacks it has.
  const line = lines.get(path) ?? lines.get(formatPath(steps.slice(0, -1)));
  const isNullField = issue.input === null && typeof steps.at(-1) === "string";
  return { path, line, message, suggestion: isNullField ? "Leave it out in place of null." : advice.join(ADVICE_MARK) };
}

function profileInvalid(name: string, problems: ProfileProblem[]): TangleError {
  const describe = ({ path, line, message, suggestion }: ProfileProblem): string =>
    `${line ? `line ${line}: ` : ""}${path || "the profile"} ${message}. ${suggestion}`;
  const listed = problems.slice(0, MAX_PRINTED).map(describe);
  const heading = `${problems.length} problems${problems.length > MAX_PRINTED ? ", all listed by --json" : ""}:`;
  return new TangleError("PROFILE_INVALID", `${name} is not a valid profile`, {
    cause: (problems.length > 1 ? [heading, ...listed] : listed).join("\n"),
    details: { problems },
  });
}

/** Returns the profile, or throws one error with every problem. `text` is the JSON that it was parsed from. */
export function checkProfile(value: unknown, name: string, text = ""): AgentProfile {
  const { lines, repeats } = survey(text);
  const parsed = v.safeParse(AgentProfile, value);
  if (parsed.success && repeats.length === 0) return parsed.output;
  const problems = [...repeats, ...(parsed.issues ?? []).map((issue) => explain(issue, lines))];
  problems.sort((a, b) => (a.line ?? 0) - (b.line ?? 0));
  throw profileInvalid(name, problems);
}

export function parseProfile(text: string, name: string): AgentProfile {
  return checkProfile(parseUserJson(text, name, "PROFILE_INVALID"), name, text);
}
