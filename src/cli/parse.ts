// Reads a command's own words. citty's parser keeps only the last of a repeated flag, and accepts any flag or value.
import type { CommandSpec, Input } from "./command.ts";
import { type Arguments, GLOBAL_FLAGS, kebabCase } from "./flags.ts";
import { flagValues, looksLikeFlag, takeFlag, usageError } from "./parse-flags.ts";

/** Whether one of `spellings` comes before any `--`. It holds even for a line that does not parse. */
export function mentions(argv: readonly string[], ...spellings: string[]): boolean {
  return spellings.includes(argv.find((word) => word === "--" || spellings.includes(word)) ?? "");
}

function argumentValues(declared: Arguments, words: string[]): Record<string, unknown> {
  const values: Record<string, unknown> = {};
  for (const [key, { rest, optional }] of Object.entries(declared)) {
    if (words.length === 0 && !optional) throw usageError(`Missing <${kebabCase(key)}>`);
    values[key] = rest ? words.splice(0) : words.shift();
  }
  if (words.length === 0) return values;
  const takesAny = Object.keys(declared).length > 0;
  throw usageError(
    `Unexpected argument "${words[0]}"`,
    takesAny ? { nextStep: "Put quotes around text that has spaces." } : { cause: "this command takes only flags" },
  );
}

/** Empties `words`. `given` has the global flags that came before the command's name, and gets the rest. */
export function readInput(spec: CommandSpec, words: string[], given: Map<string, unknown>): Input {
  const { args = {}, flags = {} } = spec;
  const positionals: string[] = [];
  while (words[0] !== undefined) {
    if (words[0] === "--") positionals.push(...words.splice(0).slice(1));
    else if (looksLikeFlag(words[0])) takeFlag(words, { ...flags, ...GLOBAL_FLAGS }, given);
    else positionals.push(words.shift() as string);
  }
  const typed = new Set(given.keys());
  const input = { typed, flags: flagValues(flags, given), args: argumentValues(args, positionals) } as Input;
  spec.check?.(input);
  return input;
}
