import { type JSONPath, visit } from "jsonc-parser";
import * as v from "valibot";
import { TangleError } from "../../base/errors.ts";
import { describePlace, listProblems, type PlacedProblem } from "../problems.ts";
import { parseUserJson } from "../user-file.ts";
import { AgentProfile } from "./schema.ts";
import { ADVICE_MARK } from "./shapes.ts";

export type ProfileProblem = PlacedProblem;

/** The line of every key and item, and the keys that JSON.parse would silently overwrite. */
function survey(text: string): { lines: Map<string, number>; repeats: ProfileProblem[] } {
  const lines = new Map<string, number>();
  const repeats: ProfileProblem[] = [];
  const openObjects: Set<string>[] = [];
  const noteValue = (line: number, steps: JSONPath): void => {
    if (typeof steps.at(-1) === "number") lines.set(describePlace(steps), line + 1);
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
      const path = describePlace([...steps(), key]);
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
  const path = describePlace(steps);
  // A missing field has no line, but the object that lacks it has.
  const line = lines.get(path) ?? lines.get(describePlace(steps.slice(0, -1)));
  const isNullField = issue.input === null && typeof steps.at(-1) === "string";
  return { path, line, message, suggestion: isNullField ? "Leave it out in place of null." : advice.join(ADVICE_MARK) };
}

/** Returns the profile, or throws one error with every problem. `text` is the JSON that it was parsed from. */
export function checkProfile(value: unknown, name: string, text = ""): AgentProfile {
  const { lines, repeats } = survey(text);
  const parsed = v.safeParse(AgentProfile, value);
  if (parsed.success && repeats.length === 0) return parsed.output;
  const problems = [...repeats, ...(parsed.issues ?? []).map((issue) => explain(issue, lines))];
  throw new TangleError("PROFILE_INVALID", `${name} is not a valid profile`, listProblems(problems, "the profile"));
}

export function parseProfile(text: string, name: string): AgentProfile {
  return checkProfile(parseUserJson(text, name, "PROFILE_INVALID"), name, text);
}
