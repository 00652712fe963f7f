// What a map gives its items and its join. Tangle's names for `onItemFailure` bring Tangle's shapes with them.

import type { MapEdge } from "../formats/graph/graph.ts";
import { isObject } from "../formats/profile/shapes.ts";

/** How one item ended. */
export type Settled = { result: unknown } | { reason: string | undefined };

const hasBareItems = ({ onItemFailure }: MapEdge): boolean =>
  onItemFailure === "all-or-refuse" || onItemFailure === "settled-subset";

/** `own` is the task that the item's graph gives that entry. */
export function itemTask(edge: MapEdge, item: unknown, index: number, own: unknown = {}): unknown {
  if (hasBareItems(edge)) return [{}, { item: true }].some((asks) => Bun.deepEquals(own, asks)) ? item : own;
  return { ...(isObject(own) || own === null ? own : { task: own }), item, index, from: { node: edge.from } };
}

/** `source` is the visit or the worker that gave the list. */
export function joinTask(edge: MapEdge, source: string, items: unknown[], settled: Settled[]): object {
  const { from, to, join, graph } = edge;
  const told = settled.map((ended, index) => ({ index, item: items[index], ...ended }));
  const results = told.filter((one) => "result" in one);
  const failures = told.filter((one) => "reason" in one);
  if (!hasBareItems(edge)) {
    const errors = failures.map(({ reason, ...about }) => ({ ...about, error: reason }));
    return { from: { node: from }, results, failures: errors, total: items.length };
  }
  return {
    map: `maps:${from}->${to ?? "graph"}->${join}`,
    source,
    items: items.length,
    results: graph ? results.map(({ result, ...about }) => ({ ...about, result: { deliverable: result } })) : results,
    failures: failures.map(({ reason, ...about }) => ({ ...about, outcome: "failed", reason })),
  };
}
