import { TangleError } from "../base/errors.ts";
import { closest, didYouMean } from "../base/suggest.ts";
import { type Command, commandsUnder, type Group, type Input, isGroup, type LazyCommand } from "./command.ts";
import { type Arguments, flagName, GLOBAL_FLAGS, type GlobalFlags, kebabCase } from "./flags.ts";
import { looksLikeFlag, settleFlags, takeFlag, usageError } from "./parse-flags.ts";

export type Parsed =
  | { action: "version" }
  | { action: "help"; path: string[]; node: Group | LazyCommand }
  | { action: "run"; path: string[]; command: Command; input: Input; globals: GlobalFlags };

/** Hears of the command before its flags are read, which may fail. */
type OnFound = (command: Command) => void;

/** Whether one of `spellings` comes before any `--`. It holds even for a line that does not parse. */
export function mentions(argv: readonly string[], ...spellings: string[]): boolean {
  return spellings.includes(argv.find((word) => word === "--" || spellings.includes(word)) ?? "");
}

const isGlobalFlag = (word: string): boolean =>
  Object.keys(GLOBAL_FLAGS).some((key) => word.split("=")[0] === flagName(key));

function unknownCommand(parent: Group, path: readonly string[], word: string): TangleError {
  const sibling = closest(word, Object.keys(parent.subCommands));
  const nested = commandsUnder(parent, path).find((found) => found.path.at(-1) === word)?.path;
  const suggestion = nested ?? (sibling ? [...path, sibling] : undefined);
  return usageError(`Unknown command "${[...path, word].join(" ")}"`, {
    nextStep: didYouMean(suggestion && `tangle ${suggestion.join(" ")}`),
  });
}

function settleArguments(declared: Arguments, words: string[]): Record<string, unknown> {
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

async function parse(root: Group, words: string[], path: string[], onFound?: OnFound): Promise<Parsed> {
  const wantsHelp = mentions(words, "--help", "-h") || words[0] === "help";
  if (words[0] === "help") words.shift();
  const given = new Map<string, unknown>();

  let node: Group | LazyCommand = root;
  while (isGroup(node) && words[0] !== undefined) {
    const word = words[0];
    if (looksLikeFlag(word)) {
      if (node.own && !isGlobalFlag(word)) break;
      takeFlag(words, GLOBAL_FLAGS, given);
      continue;
    }
    if (!Object.hasOwn(node.subCommands, word)) throw unknownCommand(node, path, word);
    node = node.subCommands[word] as Group | LazyCommand;
    path.push(words.shift() as string);
  }
  const load = isGroup(node) ? node.own : node;
  if (wantsHelp || !load) return { action: "help", path, node };

  const command = await load();
  onFound?.(command);
  const { args = {}, flags = {} } = command.spec;
  const positionals: string[] = [];
  while (words[0] !== undefined) {
    if (words[0] === "--") positionals.push(...words.splice(0).slice(1));
    else if (looksLikeFlag(words[0])) takeFlag(words, { ...flags, ...GLOBAL_FLAGS }, given);
    else positionals.push(words.shift() as string);
  }
  const typed = new Set(given.keys());
  const input = { typed, flags: settleFlags(flags, given), args: settleArguments(args, positionals) } as Input;
  command.spec.check?.(input);
  return { action: "run", path, command, input, globals: settleFlags(GLOBAL_FLAGS, given) as GlobalFlags };
}

/** Reads the words after `tangle` and runs nothing. Throws USAGE for a line that would be refused. */
export async function parseCommandLine(root: Group, argv: readonly string[], onFound?: OnFound): Promise<Parsed> {
  if (mentions(argv, "--version", "-V")) return { action: "version" };
  const path: string[] = [];
  try {
    return await parse(root, [...argv], path, onFound);
  } catch (thrown) {
    if (thrown instanceof TangleError) thrown.advice.fix ??= ["tangle", ...path, "--help"].join(" ");
    throw thrown;
  }
}
