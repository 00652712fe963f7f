// What may come next on a command line, from the commands' own definitions.

import { type Group, isGroup, type LazyCommand } from "./command.ts";
import { type Argument, type Completion, type Flag, type Flags, flagName, GLOBAL_FLAGS, takesMany } from "./flags.ts";
import { looksLikeFlag } from "./parse-flags.ts";

export type Candidate = [value: string, description?: string];

export interface Expected {
  /** What has been typed of it, without any `--flag=`. */
  prefix: string;
  candidates?: Candidate[];
  source?: Exclude<Completion, readonly string[]>;
}

const expectationOf = (prefix: string, completion: Completion | undefined): Expected =>
  typeof completion === "object"
    ? { prefix, candidates: completion.map((value) => [value]) }
    : { prefix, source: completion };

function completionOf(flag: Flag | undefined): Completion | undefined {
  if (!flag || flag.type === "boolean") return undefined;
  if (flag.type === "enum") return flag.options;
  if (flag.completes) return flag.completes;
  if (flag.value === "dir") return "folders";
  return /\b(file|path)\b/.test(flag.value) ? "files" : undefined;
}

const flagNamed = (flags: Flags, name: string): Flag | undefined =>
  Object.entries(flags).find(([key, flag]) => name === flagName(key) || name === `-${flag.short}`)?.[1];

async function definitionOf(node: Group | LazyCommand): Promise<{ args: Argument[]; flags: Flags }> {
  const { args = {}, flags = {} } = (await (isGroup(node) ? node.own : node)?.())?.spec ?? {};
  return { args: Object.values(args), flags: { ...flags, ...GLOBAL_FLAGS } };
}

/** `words` follow `tangle`, and the last is the one being typed. A line that would be refused still gets an answer. */
export async function expectedAfter(root: Group, words: readonly string[]): Promise<Expected> {
  const prefix = words.at(-1) ?? "";
  let node: Group | LazyCommand = root;
  let { args, flags } = await definitionOf(node);
  let awaitingValue: Flag | undefined;
  let flagsEnded = false;
  let position = 0;
  const given = new Set<Flag | undefined>();

  for (const word of words.slice(words[0] === "help" && words.length > 1 ? 1 : 0, -1)) {
    if (!flagsEnded && (word === "--" || looksLikeFlag(word))) {
      const flag = flagNamed(flags, word.split("=")[0] as string);
      flagsEnded = word === "--";
      given.add(flag);
      awaitingValue = flag?.type === "boolean" || word.includes("=") ? undefined : flag;
    } else if (awaitingValue) {
      if (awaitingValue.type === "boolean" || !awaitingValue.variadic) awaitingValue = undefined;
    } else if (isGroup(node)) {
      if (!Object.hasOwn(node.subCommands, word)) return { prefix };
      node = node.subCommands[word] as Group | LazyCommand;
      ({ args, flags } = await definitionOf(node));
    } else position++;
  }

  if (!flagsEnded && prefix.startsWith("-")) {
    const [, name, value] = /^([^=]+)=(.*)$/s.exec(prefix) ?? [];
    if (name) return expectationOf(value ?? "", completionOf(flagNamed(flags, name)));
    const open = Object.entries(flags).filter(([, flag]) => takesMany(flag) || !given.has(flag));
    return { prefix, candidates: open.map(([key, flag]) => [flagName(key), flag.description]) };
  }
  if (awaitingValue) return expectationOf(prefix, completionOf(awaitingValue));
  if (isGroup(node)) {
    return { prefix, candidates: Object.entries(node.subCommands).map(([name, { meta }]) => [name, meta.description]) };
  }
  return expectationOf(prefix, (args[position] ?? args.find(({ rest }) => rest))?.completes);
}
