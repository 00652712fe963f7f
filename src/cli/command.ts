// How commands are declared: citty's tree of lazy subcommands, with typed flags. `dispatch.ts` has citty run it.
// citty itself is not imported here, since loading it would double the time of `tangle --help`.
import type { CommandDef } from "citty";
import type { TangleError } from "../base/errors.ts";
import type { Arguments, ArgumentValues, Flags, FlagValues, GlobalFlags, Nothing } from "./flags.ts";
import type { Style } from "./terminal.ts";

export interface Input<A = Arguments, F = Flags> {
  args: ArgumentValues<A>;
  flags: FlagValues<F>;
  /** The keys of the flags that were given, as against left at their defaults. */
  typed: ReadonlySet<string>;
  /** Those of them that came from a file of defaults. */
  fromFile: ReadonlySet<string>;
}

export interface Context {
  globals: GlobalFlags;
  /** Aborted by the first Ctrl-C or SIGTERM, with a CANCELLED error as its reason. */
  signal: AbortSignal;
}

export interface Outcome {
  /** The document that `--json` prints. */
  data: unknown;
  /** What goes to stdout otherwise. It is printed as it is, so sanitise what is not ours. */
  text?: string;
  /** A closing line of success, for stderr. It is sanitised. */
  done?: string;
  /** The work ended short but has something to show. Sets the exit code; with `--json`, `data` must describe it. */
  failure?: TangleError;
  exitCode?: number;
}

export interface CommandSpec<A = Arguments, F = Flags, Given = Nothing> {
  /** The paragraph or paragraphs that follow the summary in help. */
  details?: string | readonly string[];
  args?: A;
  flags?: F;
  /** Flags of Tangle's that it lacks, each with the reason. */
  refused?: Readonly<Record<string, string>>;
  /** Prints this way, errors included, with or without `--json`. */
  output?: "json" | "text";
  /** Whole command lines. A test parses each one. */
  examples: readonly string[];
  /** Adds to the flags that were typed, before they are checked. `words` are the arguments. */
  defaults?(flags: Flags, given: Map<string, unknown>, words: readonly string[]): Promise<void> | undefined;
  /** Refuses combinations that `needs` and `conflicts` cannot express. Part of parsing, so it does no I/O. */
  check?(input: Input<A, F>): void;
  /** `style` colours the text that goes to stdout. */
  run(input: Input<A, F> & Context & Given & { style: Style }): Promise<Outcome>;
}

export interface Command extends CommandDef {
  spec: CommandSpec;
}

/** The summary sits in the tree, so that listing commands loads none of them. */
export type LazyCommand = (() => Promise<Command>) & { meta: { description: string } };

export interface Group extends CommandDef {
  meta: { description: string };
  subCommands: Record<string, Group | LazyCommand>;
  examples: readonly string[];
  /** What runs when no subcommand is named. */
  own?: LazyCommand;
}

export function command<const A extends Arguments = Nothing, const F extends Flags = Nothing>(
  spec: CommandSpec<A, F>,
): Command {
  return { spec: spec as unknown as CommandSpec };
}

export function lazy(description: string, load: () => Promise<{ default: Command }>): LazyCommand {
  return Object.assign(async () => (await load()).default, { meta: { description } });
}

export function group(description: string, subCommands: Group["subCommands"], examples: string[] = []): Group {
  return { meta: { description }, subCommands, examples };
}

/** A command that also has subcommands. */
export const parent = (own: LazyCommand, subCommands: Group["subCommands"]): Group => ({
  ...group(own.meta.description, subCommands),
  own,
});

export const isGroup = (node: Group | LazyCommand): node is Group => typeof node !== "function";

/** Every runnable command under a group, with the words that name it. */
export function commandsUnder(
  { subCommands }: Group,
  path: readonly string[] = [],
): { path: string[]; load: LazyCommand }[] {
  return Object.entries(subCommands).flatMap(([name, node]) => {
    const load = isGroup(node) ? node.own : node;
    const words = [...path, name];
    return [...(load ? [{ path: words, load }] : []), ...(isGroup(node) ? commandsUnder(node, words) : [])];
  });
}
