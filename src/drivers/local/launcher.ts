// Reads what a short script on the PATH runs.
import { readFileSync, statSync } from "node:fs";
import { basename } from "node:path";
import { tryRead } from "../../base/try-read.ts";

const MAX_LAUNCHER_BYTES = 4096;
const WORD = /(?:"[^"]*"|'[^']*'|[^\s"'])+/g;
const BEFORE_PROGRAM = /^(exec|(\/usr\/bin\/)?env|\w+=.*|-.*)$/;
const INTERPRETER = /^(\$\{?)?(node|bun|deno|python|ruby|php|perl|java|(ba|z)?sh\b)/i;

/** The program and, for an interpreter, its script. Any other argument may name a secret. */
function programOf(command: string): string[] {
  const words = (command.match(WORD) ?? []).map((word) => word.replace(/["']/g, ""));
  const start = words.findIndex((word) => !BEFORE_PROGRAM.test(word));
  if (start < 0) return [];
  const [program = "", ...rest] = words.slice(start);
  const script = INTERPRETER.test(basename(program)) && rest.find((word) => !word.startsWith("-"));
  return script ? [program, script] : [program];
}

/** Its interpreter, and the programs on its `exec` lines or its last. Paths begin with `/` or `~/`. */
export function launchedBy(script: string): string[] {
  const stats = statSync(script, { throwIfNoEntry: false });
  const isShort = stats && stats.mode & 0o111 && stats.size <= MAX_LAUNCHER_BYTES;
  const [first, ...lines] = (isShort && tryRead(() => readFileSync(script, "utf8").trim().split("\n"))) || [];
  if (!first?.startsWith("#!")) return [];
  const running = lines.filter((line, at) => at === lines.length - 1 || /^\s*exec /.test(line));
  return [first.slice(2), ...running.flatMap((line) => line.split(/&&|;/))]
    .flatMap(programOf)
    .map((word) => word.replace(/^\$(HOME|\{HOME\})/, "~"))
    .filter((word) => /^~?\//.test(word));
}
