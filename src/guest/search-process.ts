// A search runs in a second copy of the guest, since only a kill stops a regular expression in the middle of a line.
import { messageOf, TangleError } from "../base/errors.ts";
import { formatDuration } from "../base/format.ts";
import { selfCommand } from "../base/local-engine.ts";

/** Makes the guest do one search, from stdin to stdout. */
export const SEARCH_VARIABLE = "TANGLE_GUEST_SEARCH";

export interface Search {
  pattern: string;
  path: string;
  /** Paths under this folder are reported as relative to it. */
  cwd: string;
  glob?: string | string[];
  literal?: boolean;
  ignoreCase?: boolean;
  maxResults: number;
  maxFileBytes: number;
  timeoutMs: number;
}

export interface Found {
  matches: { path: string; line: number; column: number; text: string }[];
  truncated: boolean;
  skipped: number;
}

/** grep's and ripgrep's `[[:alpha:]]`, which JavaScript would read as something else. */
const CLASSES: Record<string, string> = {
  ...{ alpha: "A-Za-z", digit: "0-9", alnum: "A-Za-z0-9", upper: "A-Z", lower: "a-z", xdigit: "0-9A-Fa-f" },
  ...{ space: "\\s", blank: " \\t", word: "\\w", punct: "!-\\/:-@\\[-`\\{-~", print: " -~", graph: "!-~" },
  ...{ cntrl: "\\x00-\\x1f\\x7f", ascii: "\\x00-\\x7f" },
};

export function expressionOf({ pattern, literal, ignoreCase }: Search): RegExp {
  try {
    const source = literal
      ? RegExp.escape(pattern)
      : pattern.replace(/\[:(\w+):\]/g, (all, name) => CLASSES[name] ?? all);
    // Only Unicode mode has `\p{L}`, but it refuses harmless escapes such as `\-`.
    return new RegExp(source, `${ignoreCase ? "i" : ""}${/\\[pP]\{|\\u\{/.test(source) ? "u" : ""}`);
  } catch (thrown) {
    throw new TangleError("VALIDATION_ERROR", "The pattern is not valid", {
      cause: messageOf(thrown),
      nextStep: "Write a JavaScript regular expression, with a \\ before punctuation that is meant as text.",
    });
  }
}

export async function searchApart(search: Search, signal: AbortSignal): Promise<Found> {
  // A bad pattern is refused here, where the error keeps its code.
  expressionOf(search);
  const late = AbortSignal.timeout(search.timeoutMs);
  const child = Bun.spawn(selfCommand("guest"), {
    env: { ...process.env, [SEARCH_VARIABLE]: "1" },
    stdio: [Buffer.from(JSON.stringify(search)), "pipe", "pipe"],
    signal: AbortSignal.any([signal, late]),
    killSignal: "SIGKILL",
  });
  const [found, errors, exitCode] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
  if (exitCode === 0) return JSON.parse(found);
  if (!late.aborted) throw new Error(errors.trim().slice(-500) || `the search ended with ${exitCode}`);
  throw new TangleError("TIMEOUT", `The search did not finish in ${formatDuration(search.timeoutMs)}`, {
    nextStep: "Simplify the pattern, search fewer files, or allow longer with --timeout.",
  });
}
