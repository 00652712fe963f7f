// Rules about where a flow can go: everything is reached, loops end, and evidence comes in time.

import type { Draft } from "./draft.ts";
import { type GraphEdge, sourcesOf, targetsOf } from "./graph.ts";
import type { Report } from "./problems.ts";

/** The vertices that each vertex leads to. */
type Arcs = number[][];

/** The search arrives at `barriers` but does not pass them. */
function reachable(arcs: Arcs, starts: number[], barriers: number[] = []): Set<number> {
  const closed = new Set(barriers);
  const seen = new Set(starts);
  for (const vertex of seen) if (!closed.has(vertex)) for (const next of arcs[vertex] ?? []) seen.add(next);
  return seen;
}

/** Depth first, each after all that it leads to. It keeps its own stack, for long chains. */
export function finishingOrder<Vertex>(roots: Vertex[], nextOf: (vertex: Vertex) => Vertex[]): Vertex[] {
  const order: Vertex[] = [];
  const seen = new Set<Vertex>();
  const stack: { vertex?: Vertex; rest: Iterator<Vertex, undefined> }[] = [{ rest: roots.values() }];
  for (let top = stack.at(-1); top; top = stack.at(-1)) {
    const { value: next } = top.rest.next();
    if (next === undefined) {
      stack.pop();
      if (top.vertex !== undefined) order.push(top.vertex);
    } else if (!seen.has(next)) {
      seen.add(next);
      stack.push({ vertex: next, rest: nextOf(next).values() });
    }
  }
  return order;
}

/** Each vertex's strongly connected component, by Kosaraju's method. No arc leads to a lower number. */
function components(arcs: Arcs): number[] {
  const reversed: Arcs = arcs.map(() => []);
  for (const [vertex, targets] of arcs.entries()) for (const target of targets) reversed[target]?.push(vertex);
  const component = arcs.map(() => -1);
  const finished = finishingOrder([...arcs.keys()], (vertex) => arcs[vertex] ?? []);
  for (const [rank, root] of finished.reverse().entries()) {
    const pending = [root];
    for (const vertex of pending) {
      if (component[vertex] !== -1) continue;
      component[vertex] = rank;
      for (const previous of reversed[vertex] ?? []) pending.push(previous);
    }
  }
  return component;
}

const MAX_NAMED = 6;

export function checkPaths({ nodes, edges, entry = [], isWhole }: Draft, report: Report): void {
  const numbers = new Map(nodes.map(({ part }, index) => [part.id, index]));
  const numberOf = (id: string): number => numbers.get(id) ?? -1;

  // Edges are vertices too, after the nodes, so that a join into a fork adds arcs and does not multiply them.
  function arcsOf(isCounted: (edge: GraphEdge) => boolean): Arcs {
    const arcs: Arcs = nodes.map(() => []);
    for (const { part } of edges) {
      if (isCounted(part)) for (const id of sourcesOf(part)) arcs[numberOf(id)]?.push(arcs.length);
      const worker = part.kind === "maps" && part.to !== undefined ? [part.to] : [];
      arcs.push([...worker, ...targetsOf(part)].flatMap((id) => numbers.get(id) ?? []));
    }
    return arcs;
  }

  const arcs = arcsOf(() => true);
  const starts = entry.map(({ part }) => numberOf(part.node));
  const reached = reachable(arcs, starts);
  for (const [index, { part, at }] of nodes.entries())
    if (isWhole && !reached.has(index))
      report(at, `(${part.id}) is never reached`, "Route to it, add it to entry, or remove it.");

  const loopOf = components(arcsOf((edge) => edge.kind !== "routes" || edge.maxTraversals === undefined));
  const members = Map.groupBy(nodes, (_, index) => loopOf[index]);
  const routes = edges.map((edge, index) => ({ ...edge, loop: loopOf[nodes.length + index] }));
  for (const { at, loop } of routes.toReversed()) {
    const ids = members.get(loop)?.map((node) => node.part.id);
    if (!ids) continue;
    members.delete(loop);
    const named = ids.slice(0, MAX_NAMED).join(", ") + (ids.length > MAX_NAMED ? ", …" : "");
    report(at, `closes a loop with no cap (${named})`, "Add maxTraversals to a route of the loop.");
  }

  if (!isWhole) return;
  const rank = components(arcs);
  for (const { part, at } of edges) {
    if (part.kind !== "routes" || !part.evidence) continue;
    const sources = part.from.map(numberOf);
    const last = sources.reduce((most, source) => Math.max(most, rank[source] ?? 0), 0);
    const later = part.evidence.filter((id) => (rank[numberOf(id)] ?? 0) > last && reached.has(numberOf(id)));
    // A node that does not come before the sources may still run in parallel with them.
    const beside = later.length > 0 ? reachable(arcs, starts, sources) : reached;
    for (const id of later.filter((id) => !beside.has(numberOf(id))))
      report([...at, "evidence"], `names ${id}, which cannot finish before this route is taken`, "Remove it.");
  }
}
