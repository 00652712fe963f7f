// Puts a parameter into a shell command as text. The value goes into a variable, which no shell reads as code, so
// that a mistake about the quoting around a slot can garble a value but never run it.
import { shellQuote } from "../../base/shell.ts";

/** `literal` is a here-document with a quoted delimiter. */
type Quoting = "bare" | "single" | "double" | "literal" | "arithmetic";

const REFERENCE: Partial<Record<Quoting, (variable: string) => string>> = {
  bare: (variable) => `"\${${variable}}"`,
  single: (variable) => `'"\${${variable}}"'`,
  double: (variable) => `\${${variable}}`,
};

/** What opens a stretch, what closes it, and how text is read inside. */
const STRETCHES: [string, string, Quoting][] = [
  ["$((", "))", "arithmetic"],
  ["$(", ")", "bare"],
  ["`", "`", "bare"],
  ["((", "))", "arithmetic"],
  ["(", ")", "bare"],
  ['"', '"', "double"],
  ["'", "'", "single"],
];
const OPEN_IN_DOUBLE = STRETCHES.slice(0, 3);

const followsSeparator = (script: string, at: number): boolean => /^[\s;&|(]?$/.test(script[at - 1] ?? "");

/** The quoting in force at the end of `script`. */
function quotingAfter(script: string): Quoting {
  const open: { closer: string; quoting: Quoting; isSubshell?: boolean }[] = [];
  const documents: typeof open = [];
  // A comment may follow a subshell's bracket at once, where after `$(…)` the word goes on.
  let afterSubshell = -1;
  for (let at = 0; at < script.length; at++) {
    const { closer, quoting } = open.at(-1) ?? { quoting: "bare" };
    if (closer && script.startsWith(closer, at)) {
      if (open.pop()?.isSubshell) afterSubshell = at + 1;
      at += closer.length - (closer.length > 1 && closer.endsWith("\n") ? 2 : 1);
      continue;
    }
    if (quoting === "single" || quoting === "literal") continue;
    const character = script[at];
    const document =
      quoting === "bare" && character === "<" && /^<<(<|-?\s*(['"\\]?)([\w.-]+)\2?)/.exec(script.slice(at));
    if (character === "\\") at++;
    else if (document) {
      if (document[3]) documents.push({ closer: `\n${document[3]}\n`, quoting: document[2] ? "literal" : "double" });
      at += document[0].length - 1;
    } else if (quoting === "bare" && character === "\n" && documents.length > 0) {
      open.push(...documents.splice(0, 1));
      // In an empty document, this newline also begins the closer.
      at--;
    } else if (quoting === "bare" && character === "#" && (at === afterSubshell || followsSeparator(script, at))) {
      while (at + 1 < script.length && script[at + 1] !== "\n") at++;
    } else {
      const stretch = (quoting === "double" ? OPEN_IN_DOUBLE : STRETCHES).find(([mark]) => script.startsWith(mark, at));
      if (!stretch) continue;
      open.push({ closer: stretch[1], quoting: stretch[2], isSubshell: stretch[0] === "(" });
      at += stretch[0].length - 1;
    }
  }
  return open.some(({ quoting }) => quoting === "arithmetic") ? "arithmetic" : (open.at(-1)?.quoting ?? "bare");
}

/** Joins `pieces` with `values` between them, or gives undefined if a value cannot be kept as text where it stands. */
export function fillCommand(pieces: string[], values: string[]): string | undefined {
  let script = pieces[0] ?? "";
  let assignments = "";
  for (const [index, value] of values.entries()) {
    const variable = `tangle_param_${index + 1}`;
    const isPlain = shellQuote(value) === value;
    const text = isPlain ? value : REFERENCE[quotingAfter(script.replace(/^\t+/gm, ""))]?.(variable);
    if (text === undefined) return undefined;
    if (!isPlain) assignments += `${variable}=${shellQuote(value)}; `;
    script += text + pieces[index + 1];
  }
  return assignments + script;
}
