// How a profile or a graph says all that is wrong with it at once.
import type { ErrorAdvice } from "../base/errors.ts";

const MAX_PRINTED = 100;

/** The keys and indexes that lead to a value. */
export type Place = readonly (string | number)[];

/** As in `mcp.notes.args[0]`. Empty for the whole document. */
export function describePlace(at: Place): string {
  const format = (step: string | number): string =>
    typeof step === "string" && /^[\w$-]+$/.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`;
  return at.map(format).join("").replace(/^\./, "");
}

export interface PlacedProblem {
  path: string;
  line?: number;
  message: string;
  suggestion?: string;
}

/** An error's advice, with the problems in the order of their lines. `whole` names the document, as in "the file". */
export function listProblems(found: PlacedProblem[], whole: string): ErrorAdvice {
  const problems = found.toSorted((a, b) => (a.line ?? 0) - (b.line ?? 0));
  const listed = problems.slice(0, MAX_PRINTED).map(({ path, line, message, suggestion }) => {
    return `${line ? `line ${line}: ` : ""}${path || whole} ${message}. ${suggestion}`;
  });
  const heading = `${problems.length} problems${problems.length > MAX_PRINTED ? ", all listed by --json" : ""}:`;
  return { cause: (problems.length > 1 ? [heading, ...listed] : listed).join("\n"), details: { problems } };
}
