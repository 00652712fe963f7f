// The shapes that a run's results fold into.

import type { Ending } from "../../api/graph/report.ts";
import type { Flow, GraphNode, MapEdge } from "../../formats/graph/graph.ts";
import type { Match } from "../../formats/graph/match.ts";
import type { Finished } from "./entries.ts";

/** Merges the last branches of a flow, and runs its check. */
export const CHECK = { kind: "check", id: "(check)" } as const;

/** One time that a node is reached. */
export interface Visit {
  id: string;
  /** Later visits have higher ones. */
  order: number;
  scope: Scope;
  node: GraphNode | typeof CHECK;
  task: unknown;
  /** By node, the results of the route's sources and of its evidence. */
  evidence?: Record<string, unknown>;
  /** The visits whose files it begins from. */
  after: Visit[];
  files?: MapEdge["files"];
  /** Names the sandbox that it works in. Visits in a plain sequence share one. */
  sandboxKey: string;
  /** The next visit has its sandbox. */
  sandboxReused?: boolean;
  /** The visit whose conversation it continues. */
  resumes?: Visit;
  finished?: Finished;
  /** Its flow ended without it. */
  cancelled?: boolean;
  route?: { edge: number; to: string };
}

/** One flow being walked: the graph's own, or a map's for one item. */
export interface Scope {
  /** Empty for the graph's own. */
  id: string;
  flow: Flow;
  item?: { mapping: Mapping; index: number };
  counts: Map<string, number>;
  /** By node: the latest visit that finished, and the visit or map that is under way. */
  latest: Map<string, Visit>;
  live: Map<string, Visit | Mapping>;
  traversals: number[];
  /** By edge, the members of a join that have finished since it last fired. */
  arrived: Map<number, Visit[]>;
  /** The visits that its branches ended at. */
  leaves: Visit[];
  /** The words of the finish that it took. */
  finish?: string;
  /** Set once it has finished: the visit that has its result and its files. */
  last?: Visit;
  ending?: Ending;
}

export interface Mapping {
  edge: MapEdge;
  source: Visit;
  items: unknown[];
  scopes: Scope[];
  ended: number;
}

export const shortHash = (text: string): string => Bun.SHA1.hash(text, "hex").slice(0, 12);

export const outputOf = ({ leaves }: Scope): Record<string, unknown> =>
  Object.fromEntries(leaves.map(({ node, finished }) => [node.id, finished?.result]));

/** What a match of the flow's check points into. */
export const checkedBy = ({ node }: Match, scope: Scope): unknown =>
  node ? scope.latest.get(node)?.finished?.result : outputOf(scope);

/** It, and the scopes around it, innermost first. */
export const scopesAround = (scope: Scope): Scope[] =>
  scope.item ? [scope, ...scopesAround(scope.item.mapping.source.scope)] : [scope];

/** Its flow goes on, and it has no result yet. */
export const isPending = ({ finished, cancelled, scope }: Visit): boolean =>
  !finished && !cancelled && scopesAround(scope).every(({ ending }) => !ending);

/** The latest visit that both came from, if any. */
export function commonAncestor(left: Visit[], right: Visit): Visit | undefined {
  const sides = new Map<Visit, Set<"left" | "right">>();
  const mark = (visit: Visit, marks: Iterable<"left" | "right">): unknown =>
    sides.set(visit, new Set([...(sides.get(visit) ?? []), ...marks]));
  for (const visit of left) mark(visit, ["left"]);
  mark(right, ["right"]);
  while (sides.size > 0) {
    const [latest, marks] = [...sides].reduce((best, next) => (next[0].order > best[0].order ? next : best));
    if (marks.size === 2) return latest;
    sides.delete(latest);
    for (const parent of latest.after) mark(parent, marks);
  }
  return undefined;
}
