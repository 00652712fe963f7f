import { tryRead } from "../../base/try-read.ts";

type Scalar = string | number | boolean | null;

/** Has exactly one of `equals`, `in` and `exists`. */
export interface Match {
  node?: string;
  pointer: string;
  equals?: Scalar;
  in?: Scalar[];
  exists?: boolean;
}

/** Text that is a JSON object or array, as a command prints it, stands for that value. */
export function unwrapJson(value: unknown): unknown {
  if (typeof value !== "string" || !/^\s*[[{]/.test(value)) return value;
  return tryRead(() => JSON.parse(value)) ?? value;
}

export const pointerParts = (pointer: string): string[] =>
  pointer
    .split("/")
    .slice(1)
    .map((part) => part.replaceAll("~1", "/").replaceAll("~0", "~"));

/** What an RFC 6901 pointer names, or undefined. */
export function valueAt(document: unknown, pointer: string): unknown {
  return pointerParts(pointer).reduce((wrapped, key) => {
    const parent = unwrapJson(wrapped);
    if (typeof parent !== "object" || parent === null || (Array.isArray(parent) && key === "length")) return undefined;
    return Object.hasOwn(parent, key) ? (parent as Record<string, unknown>)[key] : undefined;
  }, document);
}

/** A match that names its node, and points into that node's result. */
export type Test = Match & { node: string };

/** A check's match with no `node` begins its pointer with one. */
export function testOf(match: Match, source?: string): Test {
  const node = match.node ?? source;
  if (node !== undefined) return { ...match, node };
  return { ...match, node: pointerParts(match.pointer)[0] ?? "", pointer: match.pointer.replace(/^\/[^/]*/, "") };
}

export function holds(match: Match, document: unknown): boolean {
  const value = valueAt(document, match.pointer);
  if (match.exists !== undefined) return match.exists === (value !== undefined);
  return (match.in ?? [match.equals]).some((wanted) => wanted === value);
}

export function describeMatch(match: Match): string {
  const subject = `${match.node ?? ""}${match.pointer}` || "the result";
  if (match.exists !== undefined) return `${subject} ${match.exists ? "exists" : "is missing"}`;
  return match.in ? `${subject} in ${JSON.stringify(match.in)}` : `${subject} = ${JSON.stringify(match.equals)}`;
}
