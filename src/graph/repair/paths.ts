// Which ways through a flow avoid one of its nodes.
import type { Flow, MapEdge, RouteEdge } from "../../formats/graph/graph.ts";
import { indexOf } from "../run/flow-index.ts";

/** Stands for the flow's entry. No node's id has brackets. */
export const START = "(entry)";

type Exit = RouteEdge | MapEdge;

export const exitsOf = (flow: Flow, id: string): Exit[] => (indexOf(flow).exits.get(id) ?? []).map(({ edge }) => edge);

function targetsOf(edge: Exit): string[] {
  if (edge.kind === "maps") return [edge.join];
  return "nodes" in edge.to ? edge.to.nodes : [];
}

const entryOf = ({ entry = [] }: Flow): RouteEdge => ({
  kind: "routes",
  from: [START],
  to: { nodes: entry.map(({ node }) => node) },
});

/** The nodes that can run before `avoided` has. */
export function reachedWithout(flow: Flow, avoided: string): Set<string> {
  const reached = new Set(targetsOf(entryOf(flow)));
  for (const id of reached)
    for (const edge of exitsOf(flow, id))
      if (![edge.from].flat().includes(avoided)) for (const target of targetsOf(edge)) reached.add(target);
  return reached;
}

export interface WaysOut {
  /** The nodes, and `START`, after which the flow can come to its check. */
  from: Set<string>;
  through(edge: Exit): boolean;
}

/** A fork ends when all of its branches do, or when one takes a `finish`, which cancels the others. */
export function waysOut(flow: Flow, avoided?: string): WaysOut {
  const [ends, finishes] = [new Set<string>(), new Set<string>()];
  const canFinish = (edge: Exit): boolean =>
    (edge.kind === "routes" && "finish" in edge.to) || targetsOf(edge).some((id) => finishes.has(id));
  const through = (edge: Exit): boolean =>
    canFinish(edge) || (targetsOf(edge).length > 0 && targetsOf(edge).every((id) => ends.has(id)));
  const steps = flow.nodes.filter(({ id }) => id !== avoided).reverse();
  for (let known = -1; known < ends.size + finishes.size; ) {
    known = ends.size + finishes.size;
    for (const { id } of steps) {
      const exits = exitsOf(flow, id);
      const open = exits.filter(({ from }) => ![from].flat().some((member) => member === avoided));
      if (exits.length === 0 || open.some(through)) ends.add(id);
      if (open.some(canFinish)) finishes.add(id);
    }
  }
  return { from: through(entryOf(flow)) ? ends.union(new Set([START])) : ends, through };
}
