// Whether a patched condition still asks what the old one did.

import { closest } from "../../base/suggest.ts";
import type { Match } from "../../formats/graph/graph.ts";
import { pointerParts, unwrapJson, valueAt } from "../../formats/graph/match.ts";

/** A match that names its node, and points into that node's result. */
export type Test = Match & { node: string };

/** Every result that the run got from a node. */
export type ResultsOf = (node: string) => unknown[];

/** A check's match with no `node` begins its pointer with one. */
export function testOf(match: Match, source?: string): Test {
  const node = match.node ?? source;
  if (node !== undefined) return { ...match, node };
  return { ...match, node: pointerParts(match.pointer)[0] ?? "", pointer: match.pointer.replace(/^\/[^/]*/, "") };
}

export const wantedBy = ({ exists, in: values, equals }: Match): unknown[] =>
  exists === undefined ? (values ?? [equals]) : [];

function leavesOf(wrapped: unknown): unknown[] {
  const value = unwrapJson(wrapped);
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(leavesOf) : [value];
}

function isRespelt(before: string, after: string): boolean {
  const [was = "", is = ""] = [before, after].map((pointer) => pointerParts(pointer).at(-1)?.toLowerCase());
  // A prefix may turn the meaning round, as in valid and invalid.
  return was === is || (!is.endsWith(was) && !was.endsWith(is) && closest(was, [is]) !== undefined);
}

/** A pointer may move only if it never found anything, and only to a field that can be no other than the one meant. */
function mayMove(before: Test, pointer: string, results: unknown[]): boolean {
  if (results.length === 0 || results.some((result) => valueAt(result, before.pointer) !== undefined)) return false;
  if (before.exists === false || valueAt(results.at(-1), pointer) === undefined) return false;
  const kinds = new Set(wantedBy(before).map((value) => typeof value));
  const candidates = leavesOf(results.at(-1)).filter((leaf) => kinds.has(typeof leaf));
  return isRespelt(before.pointer, pointer) || kinds.has("string") || candidates.length === 1;
}

/** Each old test is still there, wanting the same values or fewer. */
export const isAsStrict = (before: Test[], after: Test[], resultsOf: ResultsOf): boolean =>
  before.every((was) =>
    after.some(
      (is) =>
        is.node === was.node &&
        is.exists === was.exists &&
        wantedBy(is).every((value) => wantedBy(was).includes(value)) &&
        (is.pointer === was.pointer || mayMove(was, is.pointer, resultsOf(was.node))),
    ),
  );
