// Searches over numbered vertices. None recurses, as a graph may be a chain of 10,000 nodes.

/** The vertices that each vertex leads to. */
export type Arcs = number[][];

/** The search arrives at `barriers` but does not pass them. */
export function reachable(arcs: Arcs, starts: number[], barriers: number[] = []): Set<number> {
  const closed = new Set(barriers);
  const seen = new Set(starts);
  for (const vertex of seen) if (!closed.has(vertex)) for (const next of arcs[vertex] ?? []) seen.add(next);
  return seen;
}

function finishingOrder(arcs: Arcs): number[] {
  const order: number[] = [];
  const seen = new Set<number>();
  const stack = [{ vertex: -1, rest: arcs.keys() as Iterator<number, undefined> }];
  for (let top = stack.at(-1); top; top = stack.at(-1)) {
    const { value: next } = top.rest.next();
    if (next === undefined) {
      stack.pop();
      if (top.vertex >= 0) order.push(top.vertex);
    } else if (!seen.has(next)) {
      seen.add(next);
      stack.push({ vertex: next, rest: (arcs[next] ?? []).values() });
    }
  }
  return order;
}

/** Each vertex's strongly connected component, by Kosaraju's method. No arc leads to a lower number. */
export function components(arcs: Arcs): number[] {
  const reversed: Arcs = arcs.map(() => []);
  for (const [vertex, targets] of arcs.entries()) for (const target of targets) reversed[target]?.push(vertex);
  const component = arcs.map(() => -1);
  for (const [rank, root] of finishingOrder(arcs).reverse().entries()) {
    const pending = [root];
    for (const vertex of pending) {
      if (component[vertex] !== -1) continue;
      component[vertex] = rank;
      for (const previous of reversed[vertex] ?? []) pending.push(previous);
    }
  }
  return component;
}
