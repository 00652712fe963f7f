// Reads a command's own words. citty's parser keeps only the last of a repeated flag, and accepts any flag or value.

import { formatDuration } from "../base/format.ts";
import { closest, didYouMean } from "../base/suggest.ts";
import type { CommandSpec, Input } from "./command.ts";
import {
  type Arguments,
  type DurationFlag,
  durationForms,
  type Flag,
  type Flags,
  flagName,
  GLOBAL_FLAGS,
  kebabCase,
  takesMany,
  usageError,
  type ValueFlag,
} from "./flags.ts";

const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Prose such as "- fix this", a lone "-" and negative numbers are not flags, so they need no `--` before them. */
export const looksLikeFlag = (word: string): boolean => /^--?[A-Za-z][\w.-]*(=|$)/.test(word);

const isValue = (word: string | undefined): word is string =>
  word !== undefined && word !== "--" && !looksLikeFlag(word);

/** In the flag's own unit, rounded up. NaN if the text is no duration. */
export function durationOf(text: string, { unit }: Pick<DurationFlag, "unit">): number {
  if (/^\d+$/.test(text) && (unit || text === "0")) return Number(text);
  let ms = 0;
  // Parts add up, as in `1h30m`, or in `1h 30m` as durations are printed.
  const rest = text.replace(/(\d+(?:\.\d+)?)(ms|s|m|h|d) ?/gy, (_, amount: string, suffix: keyof typeof UNIT_MS) => {
    ms += Math.round(Number(amount) * UNIT_MS[suffix]);
    return "";
  });
  return text && !rest ? Math.ceil(ms / UNIT_MS[unit ?? "ms"]) : Number.NaN;
}

export function convert(name: string, flag: ValueFlag, text: string): string | number {
  const refuse = (expected: string, nextStep?: string): never => {
    throw usageError(`Invalid value for ${name}`, { cause: `it must be ${expected}`, nextStep });
  };
  if (flag.type === "enum") {
    if (flag.options.includes(text) || flag.others?.test(text)) return text;
    return refuse(`one of ${flag.options.join(", ")}, not "${text}"`, didYouMean(closest(text, flag.options)));
  }
  if (flag.type === "string") {
    if (text.trim() === "") throw usageError(`${name} cannot be empty`);
    // The text is not repeated back, as it may be a secret.
    return !flag.format || flag.format.pattern.test(text) ? text : refuse(flag.format.expected);
  }
  if (flag.type === "duration") {
    const duration = durationOf(text, flag);
    if (duration >= flag.min && duration <= flag.max) return duration;
    const [least, most] = [flag.min, flag.max].map((limit) => formatDuration(limit * UNIT_MS[flag.unit ?? "ms"]));
    return refuse(`from ${least} to ${most} (${durationForms(flag)}), not "${text}"`);
  }
  const whole = flag.type === "integer";
  const number = (whole ? /^-?\d+$/ : /^-?(\d+\.?\d*|\.\d+)$/).test(text) ? Number(text) : Number.NaN;
  if (number >= flag.min && number <= flag.max) return number;
  return refuse(`a ${whole ? "whole " : ""}number from ${flag.min} to ${flag.max}, not "${text}"`);
}

/** `inline` is the value that is given in the same word. */
function identify(word: string, flags: Flags): { key: string; flag: Flag; inline?: string } {
  const entries = Object.entries(flags);
  const [, name = "", inline] = /^([^=]*)(?:=(.*))?$/s.exec(word) ?? [];
  for (const [key, flag] of entries) {
    // Tangle spells this one flag in camel case.
    const isCamelCase = key === "userId" && name === "--userId";
    if (name === flagName(key) || isCamelCase || (flag.short && name === `-${flag.short}`))
      return { key, flag, inline };
  }
  for (const [key, flag] of entries) {
    if (flag.type === "boolean" && word === `--no-${kebabCase(key)}`) return { key, flag, inline: "false" };
    if (flag.type !== "boolean" && flag.short === word[1] && /^-.\d/.test(word)) {
      return { key, flag, inline: word.slice(2) };
    }
  }
  const suggestion = closest(name.replace(/^-+/, ""), Object.keys(flags).map(kebabCase));
  throw usageError(`Unknown flag ${name}`, {
    nextStep: didYouMean(suggestion && `--${suggestion}`) ?? "If it is meant as an argument, put -- before it.",
  });
}

/** Splits `-la` and `-lpython`, but not `-name`, which is a slip for `--name`. */
function nextFlag(words: string[], flags: Flags): string {
  const word = words.shift() as string;
  const [, short, rest] = /^-([a-z])([a-z].*)$/is.exec(word) ?? [];
  const isLong = Object.keys(flags).some((key) => `-${word}`.split("=")[0] === flagName(key));
  const flag = short && !isLong && Object.values(flags).find((one) => one.short === short);
  if (!flag) return word;
  if (flag.type !== "boolean") return `-${short}=${rest}`;
  words.unshift(`-${rest}`);
  return `-${short}`;
}

/** Takes the flag at the head of `words`, with its values, off the list and into `given`. */
export function takeFlag(words: string[], flags: Flags, given: Map<string, unknown>): void {
  const { key, flag, inline } = identify(nextFlag(words, flags), flags);
  const name = flagName(key);
  if (flag.type === "boolean") {
    if (inline !== undefined && inline !== "true" && inline !== "false") throw usageError(`${name} takes no value`);
    given.set(key, inline !== "false");
    return;
  }
  if (inline === undefined && !isValue(words[0])) {
    throw usageError(`${name} needs a value`, {
      nextStep: `Write ${name} <${flag.value}>, or ${name}=<${flag.value}>.`,
    });
  }
  const texts = [inline ?? (words.shift() as string)];
  while (flag.variadic && inline === undefined && isValue(words[0])) texts.push(words.shift() as string);
  const values = texts.map((text) => convert(name, flag, text));
  if (takesMany(flag)) given.set(key, [...((given.get(key) as unknown[] | undefined) ?? []), ...values]);
  else if (given.has(key) && given.get(key) !== values[0]) throw usageError(`${name} was given more than once`);
  else given.set(key, values[0]);
}

function defaultOf(flag: Flag): unknown {
  if (flag.type === "boolean") return false;
  const value = flag.type === "duration" && flag.default ? durationOf(String(flag.default), flag) : flag.default;
  return takesMany(flag) ? [value ?? []].flat() : value;
}

/** Checks how the given flags go together, and fills in the rest. */
export function flagValues(flags: Flags, given: ReadonlyMap<string, unknown>): Record<string, unknown> {
  const isOn = (key: string): boolean => given.has(key) && given.get(key) !== false;
  const values: Record<string, unknown> = {};
  for (const [key, flag] of Object.entries(flags)) {
    if (isOn(key)) {
      if (flag.needs && !isOn(flag.needs)) throw usageError(`${flagName(key)} needs ${flagName(flag.needs)}`);
      const rival = flag.conflicts?.find(isOn);
      if (rival) throw usageError(`${flagName(key)} cannot be used with ${flagName(rival)}`);
    } else if (flag.type !== "boolean" && flag.required) {
      throw usageError(`${flagName(key)} is required`);
    }
    values[key] = given.get(key) ?? defaultOf(flag);
  }
  return values;
}

/** Whether one of `spellings` comes before any `--`. It holds even for a line that does not parse. */
export function mentions(argv: readonly string[], ...spellings: string[]): boolean {
  return spellings.includes(argv.find((word) => word === "--" || spellings.includes(word)) ?? "");
}

function argumentValues(declared: Arguments, words: string[], apart: string[]): Record<string, unknown> {
  const values: Record<string, unknown> = {};
  for (const [key, { rest, optional }] of Object.entries(declared)) {
    if (words.length === 0 && !optional) throw usageError(`Missing <${kebabCase(key)}>`);
    values[key] = rest === "only after --" ? apart : rest ? words.splice(0) : words.shift();
  }
  if (words.length === 0) return values;
  const takesAny = Object.keys(declared).length > 0;
  throw usageError(
    `Unexpected argument "${words[0]}"`,
    takesAny ? { nextStep: "Put quotes around text that has spaces." } : { cause: "this command takes only flags" },
  );
}

/** Empties `words`. `given` has the global flags that came before the command's name, and gets the rest. */
export async function readInput(spec: CommandSpec, words: string[], given: Map<string, unknown>): Promise<Input> {
  const { args = {}, flags = {} } = spec;
  const [positionals, apart]: [string[], string[]] = [[], []];
  const afterDashes = Object.values(args).some(({ rest }) => rest === "only after --") ? apart : positionals;
  while (words[0] !== undefined) {
    if (words[0] === "--") afterDashes.push(...words.splice(0).slice(1));
    else if (looksLikeFlag(words[0])) takeFlag(words, { ...flags, ...GLOBAL_FLAGS }, given);
    else positionals.push(words.shift() as string);
  }
  const onLine = new Set(given.keys());
  await spec.defaults?.(flags, given, positionals);
  const typed = new Set(given.keys());
  const input = {
    typed,
    fromFile: typed.difference(onLine),
    flags: flagValues(flags, given),
    args: argumentValues(args, positionals, apart),
  } as Input;
  spec.check?.(input);
  return input;
}
