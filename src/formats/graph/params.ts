// A graph's parameters: their values, and the slots that take them.

import * as v from "valibot";
import { TangleError } from "../../base/errors.ts";
import { closest, didYouMean } from "../../base/suggest.ts";
import { tryRead } from "../../base/try-read.ts";
import { isObject } from "../profile/shapes.ts";
import { parseUserJson } from "../user-file.ts";
import { describePlace, type Place, type Report } from "./problems.ts";
import { Param } from "./schema.ts";
import { fillCommand } from "./shell-slots.ts";

type ParamType = NonNullable<Param["type"]>;

const SLOT = /\$\{\s*((?:params|trigger)\.[^{}\s]*)\s*\}/;
const COMMAND_PLACE =
  /(^|\.graph\.)(nodes\[\d+\]\.(run|check\.command|profile\.hooks.*\.command)|(check|deliverable)(\.command){1,2})$/;
const NEVER_FILLED = ["params", "on"];

const WANTED: Record<ParamType, string> = {
  string: "text",
  number: "a number",
  integer: "a whole number",
  boolean: "true or false",
  object: "a JSON object",
  array: "a JSON array",
  null: "null",
};
/** Placeholders that let a graph be checked and drawn while a parameter has no value. Text keeps its slot. */
const STAND_INS: Partial<Record<ParamType, unknown>> = { number: 1, integer: 1, boolean: true, object: {}, array: [] };

const kindOf = (value: unknown): ParamType =>
  value === null ? "null" : Array.isArray(value) ? "array" : (typeof value as ParamType);
const typeOf = (param: Param): ParamType => param.type ?? kindOf(param.default ?? "");

function fits(value: unknown, type: ParamType): boolean {
  if (type === "integer") return Number.isSafeInteger(value);
  return type === "number" ? Number.isFinite(value) : kindOf(value) === type;
}

const parseTyped = (text: string): unknown => tryRead(() => parseUserJson(text, "--param"));

class Filling {
  /** Places whose slot names no parameter. They have been reported, so what the schema says of them is noise. */
  readonly undeclared = new Set<string>();
  /** Places whose parameter has no value. */
  readonly standIns = new Set<string>();
  /** Places that a --param filled, with its name. */
  readonly typed = new Map<string, string>();
  /** What is wrong with the --param flags. */
  readonly mistakes: string[] = [];
  /** Parameters and trigger values that have no value. */
  readonly missing = new Set<string>();

  constructor(public value: unknown) {}
}

/** `given` is as typed after --param. Its `gate.` keys are answers, which are not ours to judge. */
export function fillParams(document: unknown, given: Record<string, string>, report: Report): Filling {
  const filling = new Filling(document);
  if (!isObject(document)) return filling;
  const written = Object.entries(isObject(document.params) ? document.params : {});
  const declared = new Map(written.map(([name, param]) => [name, v.is(Param, param) ? param : {}]));
  const names = [...declared.keys()];
  const suggest = (name: string): string =>
    didYouMean(closest(name, names)) || (names.length > 0 ? `It has ${names.join(", ")}.` : "It has none.");
  const values = new Map<string, unknown>();
  const triggers = new Set<string>();

  for (const [name, param] of declared) {
    const type = typeOf(param);
    const text = Object.hasOwn(given, name) ? given[name] : undefined;
    const hasDefault = param.default !== undefined && fits(param.default, param.type ?? kindOf(param.default));
    if (hasDefault) values.set(name, param.default);
    else if (param.default !== undefined)
      report(["params", name, "default"], `must be ${WANTED[type]}`, "Change it, or the type.");
    else if (text === undefined) filling.missing.add(name);
    if (text === undefined) continue;
    const value = type === "string" ? text : parseTyped(text);
    if (fits(value, type)) values.set(name, value);
    else filling.mistakes.push(`${name} must be ${WANTED[type]}, not ${JSON.stringify(text.slice(0, 80))}.`);
  }

  /** Undefined when there is no value. */
  function lookUp(slot: string, at: Place): unknown {
    const [scope, name = "", ...inner] = slot.split(".");
    const key = scope === "trigger" ? slot : name;
    if (Object.hasOwn(given, key)) filling.typed.set(describePlace(at), key);
    if (scope === "trigger") {
      triggers.add(slot);
      if (Object.hasOwn(given, slot)) return parseTyped(given[slot] as string) ?? given[slot];
      return void filling.missing.add(slot);
    }
    if (!declared.has(name)) {
      filling.undeclared.add(describePlace(at));
      const advice = didYouMean(closest(name, names)) || "Declare it under params.";
      return void report(at, `uses ${slot}, which is not declared`, advice);
    }
    const value = inner.reduce<unknown>(
      (parent, step) => (Object.hasOwn(Object(parent), step) ? (parent as Record<string, unknown>)[step] : undefined),
      values.get(name),
    );
    if (value === undefined && values.has(name)) filling.mistakes.push(`${name} has no ${inner.join(".")}.`);
    return value;
  }

  function standIn(text: string, slot: string, at: Place): unknown {
    const type = typeOf(declared.get(slot.replace(/^params\./, "")) ?? {});
    if (at.includes("task")) return text;
    if (at.at(-1) === "seat" || at.at(-1) === "profile" || at.at(-1) === "output") return undefined;
    if (at.at(-1) === "deadline") return 1;
    return /^(max[A-Z]|concurrency$)|Ms$/.test(String(at.at(-1))) ? 1 : (STAND_INS[type] ?? text);
  }

  function fillText(text: string, at: Place): unknown {
    const parts = text.split(SLOT);
    if (parts.length === 1) return text;
    const pieces = parts.filter((_, index) => index % 2 === 0);
    const slots = parts.filter((_, index) => index % 2 === 1);
    const found = slots.map((slot) => lookUp(slot, at));
    if (found.includes(undefined) && !filling.undeclared.has(describePlace(at)))
      filling.standIns.add(describePlace(at));
    const isCommand = COMMAND_PLACE.test(describePlace(at));
    // A block scalar ends in a newline, which leaves a slot the whole command.
    if (slots.length === 1 && pieces.every((piece) => (isCommand ? piece.trim() : piece) === ""))
      return found[0] === undefined ? standIn(text, slots[0] as string, at) : found[0];
    if (found.includes(undefined)) return text;
    const nested = slots.find((_, index) => typeof found[index] === "object" && found[index] !== null);
    if (nested) {
      report(at, `has ${nested} inside text, but it is not a scalar`, "Let the slot be the whole value.");
      return text;
    }
    const words = found.map(String);
    if (!isCommand) return pieces.map((piece, index) => piece + (words[index] ?? "")).join("");
    const command = fillCommand(pieces, words);
    const advice = "Only a plain word can go there. Move the slot.";
    if (command === undefined) report(at, "has a slot in arithmetic or a quoted here-document", advice);
    return command ?? text;
  }

  function fill(value: unknown, at: Place): unknown {
    if (typeof value === "string") return fillText(value, at);
    if (Array.isArray(value)) return value.map((item, index) => fill(item, [...at, index]));
    if (!isObject(value)) return value;
    const isKept = (key: string): boolean => at.length === 0 && NEVER_FILLED.includes(key);
    return Object.fromEntries(
      Object.entries(value).map(([key, child]) => [key, isKept(key) ? child : fill(child, [...at, key])]),
    );
  }

  filling.value = fill(document, []);
  for (const name of Object.keys(given))
    if (!declared.has(name) && !triggers.has(name) && !name.startsWith("gate."))
      filling.mistakes.push(`There is no parameter called ${name}. ${suggest(name)}`);
  return filling;
}

export function paramsInvalid(name: string, mistakes: string[], missing: string[]): TangleError {
  const lacks = missing.map((key) =>
    key.startsWith("trigger.") ? `${key} has no value, as no trigger starts this run.` : `${key} is required.`,
  );
  return new TangleError("GRAPH_PARAM_INVALID", `The parameters do not fit ${name}`, {
    cause: [...new Set(mistakes), ...lacks].join("\n"),
    nextStep: missing.length > 0 ? `Add ${missing.map((key) => `--param ${key}=<value>`).join(" ")}.` : undefined,
    details: { missing },
  });
}
