import { tryRead } from "../../base/try-read.ts";
import type { Match, RouteTarget } from "./graph.ts";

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

export function describeTarget(target: RouteTarget): string {
  if ("nodes" in target) return target.nodes.join(", ");
  return "stop" in target ? `stop: ${target.stop}` : `finish: ${target.finish}`;
}
