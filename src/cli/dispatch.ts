// Finds and runs a command with citty, the CLI library. citty passes nothing from a group to its subcommands and drops
// their results, so the hooks that we give it share that state through the variables of `dispatch`.
import { type ArgsDef, type CommandDef, defineCommand, runCommand } from "citty";
import { TangleError } from "../base/errors.ts";
import { closest, didYouMean } from "../base/suggest.ts";
import { type CommandSpec, commandsUnder, type Group, type Input, isGroup, type LazyCommand } from "./command.ts";
import { type Flags, flagName, GLOBAL_FLAGS, type GlobalFlags, kebabCase, usageError } from "./flags.ts";
import { flagValues, looksLikeFlag, mentions, readInput, takeFlag } from "./parse-flags.ts";

export interface Actions<Result> {
  /** Called before the flags are parsed, so that a usage error is printed in the command's own output format. */
  onFound?(spec: CommandSpec): void;
  help(node: Group | LazyCommand, path: string[]): Promise<Result>;
  run(spec: CommandSpec, input: Input & { globals: GlobalFlags }, path: string[]): Promise<Result>;
}

/** The subcommand that stands for a group itself. Nobody can type it, as a name never starts with a dash. */
const ITSELF = "-";

/** Tells citty which global flags have a value, so that it looks past that for a subcommand's name. */
const GLOBAL_ARGS: ArgsDef = Object.fromEntries(Object.entries(GLOBAL_FLAGS).map(([key, { type }]) => [key, { type }]));

const GLOBAL_SPELLINGS = Object.entries(GLOBAL_FLAGS as Flags).flatMap(([key, { short }]) => [
  flagName(key),
  `--no-${kebabCase(key)}`,
  ...(short ? [`-${short}`] : []),
]);

const withoutValue = (word: string): string => word.split("=")[0] as string;
const isGlobalFlag = (word: string): boolean => GLOBAL_SPELLINGS.includes(withoutValue(word));

/** citty would read a prompt such as "- fix my_test" as short flags, and throw. It skips a `-` and stops at a `--`. */
function hideFromCitty(word: string): string {
  if (!word.startsWith("-") || GLOBAL_SPELLINGS.includes(word)) return word;
  return isGlobalFlag(word) ? "-" : "--";
}

/** Tangle's commands for accounts, billing and the rest of what it hosts. */
const HOSTED_ONLY =
  /^(billing|keys|team|template|workflows|lines|context|traces|connect|opencode-exporter|solve|sandbox attestation|intelligence (connect|doctor|hook))$/;

function unknownCommand(parent: Group, path: readonly string[], word: string): TangleError {
  const words = [...path, word].join(" ");
  if (HOSTED_ONLY.test(words))
    return new TangleError(
      "UNSUPPORTED",
      `\`tangle ${words}\` belongs to Tangle's hosted service, and is not part of this tool`,
    );
  const sibling = closest(word, Object.keys(parent.subCommands));
  const nested = commandsUnder(parent, path).find((found) => found.path.at(-1) === word)?.path;
  const suggestion = nested ?? (sibling ? [...path, sibling] : undefined);
  return usageError(`Unknown command "${words}"`, {
    nextStep: didYouMean(suggestion && `tangle ${suggestion.join(" ")}`),
  });
}

/** `argv` is the words after `tangle`. Throws USAGE for a line that is refused, before anything has run. */
export async function dispatch<Result>(
  root: Group,
  argv: readonly string[],
  actions: Actions<Result>,
): Promise<Result> {
  const wantsHelp = mentions(argv, "--help", "-h") || argv[0] === "help";
  /** What no group has read yet. */
  const words = argv.slice(argv[0] === "help" ? 1 : 0);
  const path: string[] = [];
  const given = new Map<string, unknown>();
  let isAccepted = false;
  let result: Result | undefined;

  /** Keeps the global flags that come before a subcommand's name, and refuses any other flag or an unknown name. */
  function enterGroup(group: Group): void {
    while (words[0] !== undefined && looksLikeFlag(words[0])) {
      if (group.own && !isGlobalFlag(words[0])) return;
      takeFlag(words, GLOBAL_FLAGS, given);
    }
    const name = words.shift();
    if (name === undefined) return;
    if (!Object.hasOwn(group.subCommands, name)) throw unknownCommand(group, path, name);
    path.push(name);
  }

  async function perform(node: Group | LazyCommand): Promise<Result> {
    const load = isGroup(node) ? node.own : node;
    if (wantsHelp || !load) return actions.help(node, path);
    const { spec } = await load();
    actions.onFound?.(spec);
    for (const [name, cause] of Object.entries(spec.refused ?? {}))
      if (mentions(words.map(withoutValue), name))
        throw new TangleError("UNSUPPORTED", `${name} cannot be honoured`, { cause });
    const input = await readInput(spec, words, given);
    isAccepted = true;
    return actions.run(spec, { ...input, globals: flagValues(GLOBAL_FLAGS, given) as GlobalFlags }, path);
  }

  const asCommand = (node: Group | LazyCommand): CommandDef =>
    defineCommand({ meta: node.meta, run: async () => (result = await perform(node)) });

  function asGroup(group: Group): CommandDef {
    const children = Object.entries(group.subCommands).map(([name, child]) => [
      name,
      () => (isGroup(child) ? asGroup(child) : asCommand(child)),
    ]);
    return defineCommand({
      meta: group.meta,
      args: GLOBAL_ARGS,
      setup: () => enterGroup(group),
      subCommands: { ...Object.fromEntries(children), [ITSELF]: asCommand(group) },
      default: ITSELF,
    });
  }

  try {
    await runCommand(asGroup(root), { rawArgs: words.map(hideFromCitty) });
    return result as Result;
  } catch (thrown) {
    if (thrown instanceof TangleError && !isAccepted && thrown.code !== "UNSUPPORTED")
      thrown.advice.fix ??= ["tangle", ...path, "--help"].join(" ");
    throw thrown;
  }
}
