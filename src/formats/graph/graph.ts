// A graph that has been checked, with its parameters filled in. Runs store it: add only optional fields.

import type { AgentProfile } from "../profile/schema.ts";
import { type Match, type Test, testOf } from "./match.ts";
import type { CheckFile, Continuation, EdgeFile, FlowFile, NodeFile } from "./schema.ts";
import type { SeatSpec } from "./seat.ts";

/** `needs` names Hub providers, and `output` is a JSON Schema for its answer. */
export interface AgentNode extends Omit<Exclude<NodeFile, { run: string } | { check: unknown }>, "profile" | "seat"> {
  kind: "agent";
  /** Its refs are all inline by the time a run starts. */
  profile?: AgentProfile;
  /** Best first. */
  seats?: SeatSpec[];
}

export interface CommandNode extends Extract<NodeFile, { run: string }> {
  kind: "command";
  /** Set for a check node, whose failure is a result like any other. */
  check?: Omit<CheckFile, "command" | "timeoutMs">;
}

export type GateNode = { kind: "gate" } & NonNullable<FlowFile["gates"]>[number];
export type GraphNode = AgentNode | CommandNode | GateNode;

type WrittenEdge<Kind> = Omit<Extract<EdgeFile, { kind: Kind }>, "directive">;

export type RouteTarget = { nodes: string[] } | { stop: string } | { finish: string };

export interface RouteEdge extends Omit<WrittenEdge<"routes">, "from" | "to" | "when"> {
  /** Several make a join. */
  from: string[];
  /** Several nodes make a fork. */
  to: RouteTarget;
  /** All must hold. */
  when?: Match[];
}

/** `maxIterations` counts visits to agents and check nodes. */
export type GraphBudget = Omit<NonNullable<FlowFile["budget"]>, "resources">;

/** In a flow, it is its source's only edge. Has exactly one of `graph` and `to`, which is a node with no edges of its own. */
export interface MapEdge extends Omit<WrittenEdge<"maps">, "graph" | "itemBudget"> {
  graph?: Flow;
  itemBudget?: GraphBudget;
}

/** With `analyzes`, `analyst` reads each result of the workers in `over`, and `to` is told what it found. */
export type GraphEdge = RouteEdge | MapEdge | WrittenEdge<"delegates"> | WrittenEdge<"analyzes">;

/** The file's `check` or `deliverable`. Whichever of `when` and `command` it has must pass. */
export interface GraphCheck {
  describe?: string;
  when?: Match[];
  command?: { command: string; timeoutMs?: number };
}

/** A graph without the budget, as a map runs it for each item. */
export interface Flow {
  name?: string;
  describe?: string;
  /** Gates come last. */
  nodes: GraphNode[];
  /** With none, the root delegates. */
  entry?: { node: string; task: unknown }[];
  edges: GraphEdge[];
  check: GraphCheck;
  continuation?: Continuation;
}

export interface Graph extends Flow {
  budget: GraphBudget;
  workspace?: "cwd" | "fresh";
}

/** A graph file as it was read. */
export interface GraphSource {
  /** What `graph run` takes for it, or else its file's name. */
  name: string;
  origin: "file" | "saved" | "built-in";
  path?: string;
  text: string;
}

export const DEFAULT_TRAVERSALS = 32;

export const capOf = ({ maxTraversals = DEFAULT_TRAVERSALS }: { maxTraversals?: number }): number => maxTraversals;

export const isCheckNode = (node: { kind: string; check?: object } | undefined): boolean =>
  node?.kind === "command" && node.check !== undefined;

/** Whether a visit to it counts toward `maxIterations`. */
export const isIteration = (node: { kind: string }): boolean => node.kind === "agent" || isCheckNode(node);

/** Whether the map tries every item, and runs its join whatever became of them. */
export const collectsFailures = ({ onItemFailure }: MapEdge): boolean =>
  onItemFailure === "collect" || onItemFailure === "settled-subset";

/** The share of one cap that an item gets when the other, which it does cap, has no whole to be a share of. */
const DEFAULT_ITEM_SHARE = 0.25;

/** An item that caps only one of tokens and dollars gets the same share of the other, if `outer` caps that. */
export function withShares(own: GraphBudget, outer: GraphBudget = {}): GraphBudget {
  const shareOf = (whole: number, cap: "maxTokens" | "maxUsd"): number =>
    Math.max(1, Math.floor(outer[cap] ? (whole * (own[cap] ?? 0)) / outer[cap] : whole * DEFAULT_ITEM_SHARE));
  if (own.maxTokens !== undefined && own.maxUsd === undefined && outer.maxUsd !== undefined)
    return { ...own, maxUsd: Math.min(outer.maxUsd, shareOf(outer.maxUsd * 1e9, "maxTokens") / 1e9) };
  if (own.maxUsd !== undefined && own.maxTokens === undefined && outer.maxTokens !== undefined)
    return { ...own, maxTokens: Math.min(outer.maxTokens, shareOf(outer.maxTokens, "maxUsd")) };
  return own;
}

/** Whether it has tokens or dollars of its own to reserve. */
export const capsSpend = ({ maxTokens, maxUsd }: GraphBudget = {}): boolean =>
  maxTokens !== undefined || maxUsd !== undefined;

/** The node that supervises a flow with no entry. */
export const rootOf = ({ nodes, edges }: Flow): string =>
  edges.find((edge) => edge.kind === "delegates")?.from ?? (nodes[0]?.id as string);

export function describeTarget(target: RouteTarget): string {
  if ("nodes" in target) return target.nodes.join(", ");
  return "stop" in target ? `stop: ${target.stop}` : `finish: ${target.finish}`;
}

export const sourcesOf = (edge: GraphEdge): string[] => (edge.kind === "analyzes" ? edge.over : [edge.from].flat());

/** The nodes that go on with the flow. A map's own node is not among them. */
export function targetsOf(edge: GraphEdge): string[] {
  if (edge.kind === "routes") return "nodes" in edge.to ? edge.to.nodes : [];
  return [edge.kind === "maps" ? edge.join : edge.to];
}

export const checkedIn = ({ check }: Flow): Test[] => (check.when ?? []).map((match) => testOf(match));

/** An edge that leaves a node, and its place in the flow's edges. */
export type Exit = { edge: RouteEdge | MapEdge; index: number };

/** A flow, arranged so that no step has to search it. */
export interface FlowIndex {
  nodes: Map<string, GraphNode>;
  exits: Map<string, Exit[]>;
  /** The nodes whose conversations are continued. */
  resumed: Set<string>;
  /** The nodes whose results are read with a pointer. */
  pointedAt: Set<string>;
}

const indexes = new WeakMap<Flow, FlowIndex>();

function buildIndex(flow: Flow): FlowIndex {
  const nodes = new Map(flow.nodes.map((node) => [node.id, node]));
  const found: FlowIndex = { nodes, exits: new Map(), resumed: new Set(), pointedAt: new Set() };
  for (const { node, pointer } of checkedIn(flow)) if (pointer) found.pointedAt.add(node);
  for (const [index, edge] of flow.edges.entries()) {
    if (edge.kind !== "routes" && edge.kind !== "maps") continue;
    for (const from of [edge.from].flat()) {
      found.exits.getOrInsert(from, []).push({ edge, index });
      if (edge.kind === "maps") found.pointedAt.add(from);
      else for (const { node = from, pointer } of edge.when ?? []) if (pointer) found.pointedAt.add(node);
    }
    if (edge.kind === "routes" && edge.continuity === "resume") for (const id of targetsOf(edge)) found.resumed.add(id);
  }
  return found;
}

export const indexOf = (flow: Flow): FlowIndex => indexes.getOrInsertComputed(flow, buildIndex);

export const exitsOf = (flow: Flow, id: string): Exit["edge"][] =>
  (indexOf(flow).exits.get(id) ?? []).map(({ edge }) => edge);

export const routesOf = (flow: Flow, id: string): RouteEdge[] =>
  exitsOf(flow, id).filter((edge) => edge.kind === "routes");

/** With the nodes of the flows that its maps run. */
export const allNodes = (flow: Flow): GraphNode[] => [
  ...flow.nodes,
  ...flow.edges.flatMap((edge) => (edge.kind === "maps" && edge.graph ? allNodes(edge.graph) : [])),
];

export const agentsOf = (flow: Flow): AgentNode[] => allNodes(flow).filter((node) => node.kind === "agent");
