// What is wrong with a graph file, gathered so that it is all said at once.
import type * as v from "valibot";
import { TangleError } from "../../base/errors.ts";
import { describePlace, listProblems, type Place } from "../problems.ts";
import { ADVICE_MARK } from "../profile/shapes.ts";

export { describePlace, type Place };

export interface Problem {
  at: Place;
  /** Follows the place, as in "edges[0].to" "is missing". */
  message: string;
  suggestion: string;
  /** Only where the place does not tell. */
  line?: number;
}

export type Report = (at: Place, message: string, suggestion: string) => void;

export function problemOf(issue: v.BaseIssue<unknown>): Problem {
  const at = (issue.path ?? []).map(({ key }) => key as string | number);
  const [message = "", ...advice] = issue.message.split(ADVICE_MARK);
  const isBlank = issue.input === null && typeof at.at(-1) === "string" && message.startsWith("must");
  return { at, message, suggestion: isBlank ? "It is empty: give it a value." : advice.join(ADVICE_MARK) };
}

export function graphInvalid(
  name: string,
  found: Problem[],
  lineOf: (at: Place) => number | undefined = () => undefined,
): TangleError {
  const problems = found.map(({ at, line, ...words }) => ({
    path: describePlace(at),
    line: line ?? lineOf(at),
    ...words,
  }));
  return new TangleError("GRAPH_INVALID", `${name} is not a valid graph`, listProblems(problems, "the file"));
}
