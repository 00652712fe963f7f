import type { AgentNode, Flow, GraphNode, MapEdge, RouteEdge } from "../../formats/graph/graph.ts";

export interface Placed<Edge> {
  edge: Edge;
  /** Its place in the flow's edges. */
  index: number;
}

/** A flow, arranged so that no step has to search it. */
export interface FlowIndex {
  nodes: Map<string, GraphNode>;
  exits: Map<string, Placed<RouteEdge | MapEdge>[]>;
  /** The nodes whose conversations are continued. */
  resumed: Set<string>;
  /** The nodes whose results are read with a pointer. */
  pointedAt: Set<string>;
}

const indexes = new WeakMap<Flow, FlowIndex>();

function build(flow: Flow): FlowIndex {
  const nodes = new Map(flow.nodes.map((node) => [node.id, node]));
  const found: FlowIndex = { nodes, exits: new Map(), resumed: new Set(), pointedAt: new Set() };
  for (const { node, pointer } of flow.check.when ?? []) {
    const [, first, ...rest] = pointer.split("/");
    if (node ? pointer : rest.length > 0) found.pointedAt.add(node ?? first ?? "");
  }
  for (const [index, edge] of flow.edges.entries()) {
    if (edge.kind !== "routes" && edge.kind !== "maps") continue;
    for (const from of [edge.from].flat()) {
      found.exits.getOrInsert(from, []).push({ edge, index });
      if (edge.kind === "maps") found.pointedAt.add(from);
      else for (const { node = from, pointer } of edge.when ?? []) if (pointer) found.pointedAt.add(node);
    }
    if (edge.kind === "routes" && edge.continuity === "resume" && "nodes" in edge.to)
      for (const node of edge.to.nodes) found.resumed.add(node);
  }
  return found;
}

export const indexOf = (flow: Flow): FlowIndex => indexes.getOrInsertComputed(flow, build);

/** With the nodes of the flows that its maps run. */
export const allNodes = (flow: Flow): GraphNode[] => [
  ...flow.nodes,
  ...flow.edges.flatMap((edge) => (edge.kind === "maps" && edge.graph ? allNodes(edge.graph) : [])),
];

export const agentsOf = (flow: Flow): AgentNode[] => allNodes(flow).filter((node) => node.kind === "agent");
