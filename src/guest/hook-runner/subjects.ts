// What a tool call acts on, which is what a rule's pattern is matched against.
import { posix } from "node:path";

/** One command, file or URL, in each of the ways that a pattern may spell it. */
export type Subject = string[];

const PATCHED_FILE = /^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$/gm;
/** Quoted text, an escape or a redirection, none of which ends a command; or else a separator. */
const SHELL_TOKEN = /'[^']*'|"(?:\\.|[^"\\])*"|\\.|[<>]&|&>|([;&|\n()`])/gs;
const SUBSTITUTION = /\$\(|`/;
const PREAMBLE = /^(?:(?:[A-Za-z_]\w*=\S*|if|then|elif|else|while|until|do|time|[!{])\s+)+/;

function simpleCommands(script: string): string[] {
  const marked = script.replace(SHELL_TOKEN, (token, separator) => {
    if (separator) return "\0";
    const start = token.startsWith('"') ? token.search(SUBSTITUTION) : -1;
    return start < 0 ? token : `\0${simpleCommands(token.slice(start, -1)).join("\0")}\0`;
  });
  return marked
    .split("\0")
    .map((command) => command.trim().replace(/\s+/g, " ").replace(PREAMBLE, ""))
    .filter((command) => !/^(\$|\}|fi|done)?$/.test(command));
}

function fileSubject(path: string, workspace: string): Subject {
  const absolute = posix.resolve(workspace, path.replace(/^@/, "").replace(/^~(?=\/)/, process.env.HOME ?? "~"));
  const relative = posix.relative(workspace, absolute);
  return relative.startsWith("../") ? [absolute] : [absolute, relative, `./${relative}`];
}

/** Empty when the input is of no known shape. */
export function subjectsOf(names: string[], input: Record<string, unknown>, workspace: string): Subject[] {
  const texts = (...fields: string[]): string[] =>
    fields.map((field) => input[field]).filter((value) => typeof value === "string");
  if (names.includes("bash")) {
    // With the space, `rm *` also covers a bare `rm`.
    return texts("command", "cmd")
      .flatMap(simpleCommands)
      .map((command) => [command, `${command} `]);
  }
  if (names.includes("webfetch")) return texts("url").map((url) => [url]);
  const patched = texts("command", "patchText").flatMap((patch) => [...patch.matchAll(PATCHED_FILE)]);
  const paths = [
    ...texts("file_path", "filePath", "path", "notebook_path"),
    ...patched.map(([, path = ""]) => path.trim()),
  ];
  return paths.map((path) => fileSubject(path, workspace));
}
