// How flags and arguments are declared, and the types that their values get.

import { type ErrorAdvice, TangleError } from "../base/errors.ts";

/** What Tab offers. An enum needs none, nor does a value that help calls `dir`, `file` or `path`. */
export type Completion = "files" | "folders" | "sandboxes" | "graphs" | readonly string[];

interface FlagBase {
  description: string;
  short?: string;
  /** The key of a flag without which this one makes no sense. */
  needs?: string;
  /** The keys of flags that cannot be given with this one. */
  conflicts?: readonly string[];
}

interface ValueFlagBase extends FlagBase {
  /** What help calls the value, as in `--model <name>`. */
  value: string;
  required?: boolean;
  /** May be given several times. */
  repeatable?: boolean;
  /** Repeatable, and also takes every word up to the next flag. */
  variadic?: boolean;
  completes?: Completion;
}

export interface TextFormat {
  pattern: RegExp;
  /** Completes "It must be …". */
  expected: string;
}

/** Takes `90s`, `20m` or `2h`. Its value, `min` and `max` are numbers of `unit`, or else of milliseconds. */
export interface DurationFlag {
  type: "duration";
  /** What a bare number counts. Unset: a bare number is refused, unless it is 0. */
  unit?: keyof typeof UNIT_NAMES;
  default?: number | string;
  min: number;
  max: number;
}

const UNIT_NAMES = { ms: "milliseconds", s: "seconds", m: "minutes" };

export const durationForms = ({ unit }: DurationFlag): string =>
  unit ? `such as 90s, 20m or 2h, or a number of ${UNIT_NAMES[unit]}` : "such as 90s, 20m, 2h or 30d";

export type ValueFlag = ValueFlagBase &
  (
    | { type: "string"; default?: string; format?: TextFormat }
    | { type: "number" | "integer"; default?: number; min: number; max: number }
    | DurationFlag
    | { type: "enum"; default?: string; options: readonly string[]; others?: RegExp }
  );

/** A boolean `--x` also answers to `--no-x` and `--x=false`. */
export type Flag = ValueFlag | (FlagBase & { type: "boolean" });

/** Keys are camelCase: `idleTimeout` is typed as `--idle-timeout`. */
export type Flags = Readonly<Record<string, Flag>>;

export interface Argument {
  description: string;
  optional?: boolean;
  /** Takes all the remaining words. `"after --"` is for another program's command line; `"only after --"` takes no others. */
  rest?: true | "after --" | "only after --";
  completes?: Completion;
}
export type Arguments = Readonly<Record<string, Argument>>;

type Scalar<F> = F extends { options: readonly (infer Option)[] }
  ? Option
  : F extends { type: "number" | "integer" | "duration" }
    ? number
    : string;

type FlagValue<F> = F extends { type: "boolean" }
  ? boolean
  : F extends { repeatable: true } | { variadic: true }
    ? Scalar<F>[]
    : F extends { required: true } | { default: string | number }
      ? Scalar<F>
      : Scalar<F> | undefined;

type ArgumentValue<A> = A extends { rest: true | string }
  ? string[]
  : A extends { optional: true }
    ? string | undefined
    : string;

export type FlagValues<F> = { [Key in keyof F]: FlagValue<F[Key]> };
export type ArgumentValues<A> = { [Key in keyof A]: ArgumentValue<A[Key]> };

export type Nothing = Record<never, never>;

type Options<Base, Default> = Omit<Base, "description" | "value"> & { default?: Default };
type Declared<Type, More, Fields = { value: string }> = { type: Type; description: string } & Fields & NoInfer<More>;

const numeric =
  <Type extends "integer" | "number">(type: Type) =>
  <const More extends Options<ValueFlagBase, number> = Nothing>(
    value: string,
    [min, max]: [min: number, max: number],
    description: string,
    more?: More,
  ): Declared<Type, More, { value: string; min: number; max: number }> =>
    Object.assign({ type, value, min, max, description }, more);

/** Declares a flag. `value` is what help calls its value. */
export const flag = {
  boolean: <const More extends Options<FlagBase, never> = Nothing>(
    description: string,
    more?: More,
  ): Declared<"boolean", More, Nothing> => Object.assign({ type: "boolean" as const, description }, more),
  string: <const More extends Options<ValueFlagBase, string> & { format?: TextFormat } = Nothing>(
    value: string,
    description: string,
    more?: More,
  ): Declared<"string", More> => Object.assign({ type: "string" as const, value, description }, more),
  enum: <const Option extends string, const More extends Options<ValueFlagBase, string> = Nothing>(
    value: string,
    options: readonly Option[],
    description: string,
    more?: More,
  ): Declared<"enum", More, { value: string; options: readonly NoInfer<Option>[] }> =>
    Object.assign({ type: "enum" as const, value, options, description }, more),
  integer: numeric("integer"),
  number: numeric("number"),
};

export const GLOBAL_FLAGS = {
  json: flag.boolean("Print one JSON document on stdout, errors included"),
  local: flag.boolean("Use the engine on this machine, whatever host is set"),
  baseUrl: flag.string("url", "Use the host at this address (or set TANGLE_BASE_URL)"),
  apiKey: flag.string("key", "The key for that host (or set TANGLE_API_KEY)"),
  version: flag.boolean("Print the version", { short: "V" }),
  help: flag.boolean("Show help", { short: "h" }),
};
export type GlobalFlags = FlagValues<typeof GLOBAL_FLAGS>;

export const usageError = (what: string, advice?: ErrorAdvice): TangleError => new TangleError("USAGE", what, advice);

export const kebabCase = (key: string): string => key.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);
export const flagName = (key: string): string => `--${kebabCase(key)}`;
export const takesMany = (flag: Flag): boolean => flag.type !== "boolean" && Boolean(flag.repeatable || flag.variadic);

/** The same flags, each refused unless the flag `key` is given too; with no key, never. */
export function needing<F extends Flags>(key: string | undefined, flags: F): F {
  return Object.fromEntries(Object.entries(flags).map(([name, flag]) => [name, { ...flag, needs: key }])) as F;
}
