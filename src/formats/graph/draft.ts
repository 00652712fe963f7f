// Turns a graph file's shorthands into the one form that runs, remembering where each part was written.

import { definedIn } from "../../base/fields.ts";
import type { AgentProfile } from "../profile/schema.ts";
import { isObject } from "../profile/shapes.ts";
import {
  type AgentNode,
  type Flow,
  type GraphBudget,
  type GraphCheck,
  type GraphEdge,
  type GraphNode,
  withShares,
} from "./graph.ts";
import type { Match } from "./match.ts";
import type { Place, Report } from "./problems.ts";
import type { EdgeFile, FlowFile, NodeFile, When } from "./schema.ts";
import { parseSeat } from "./seat.ts";

export interface Placed<Part> {
  part: Part;
  at: Place;
}

/** A flow with its malformed parts left out, so that the rest can still be checked. */
export interface Draft {
  at: Place;
  nodes: Placed<GraphNode>[];
  entry?: Placed<{ node: string; task: unknown }>[];
  edges: Placed<GraphEdge>[];
  check: Placed<GraphCheck>;
  /** No entry, edge or gate was left out, so the rules about paths can be checked. */
  isWhole: boolean;
}

/** A profile as written, which is a path or may hold refs. */
export interface WrittenProfile extends Placed<AgentProfile | string> {
  node: AgentNode;
}

export interface Drafting {
  /** Whether the schema found nothing wrong at or under a place. */
  isSound(at: Place): boolean;
  report: Report;
  /** Receives the flow and those of its maps. */
  drafts: Draft[];
  profiles: WrittenProfile[];
}

const defined = <Value extends object>(value: Value): Value => definedIn(value) as Value;

const matchesOf = (when: When): Match[] => ("all" in when ? when.all : [when]);
const placed = <Part>(parts: Part[] | undefined, at: Place): Placed<Part>[] =>
  Array.isArray(parts) ? parts.map((part, index) => ({ part, at: [...at, index] })) : [];

function checkOf({ check, deliverable }: FlowFile): GraphCheck {
  const { describe, ...terms } = check ?? deliverable ?? {};
  const isCondition = check && !("command" in check);
  const { when, command } = (isCondition ? { when: terms } : terms) as NonNullable<typeof deliverable>;
  const runs = typeof command === "string" ? { command } : command;
  return defined({ describe, when: when && matchesOf(when), command: runs });
}

function nodeOf(file: NodeFile, at: Place, { profiles }: Drafting): GraphNode {
  if ("run" in file) return { kind: "command", ...file };
  if ("check" in file) {
    const { command: run, timeoutMs, ...check } = file.check;
    return defined({ kind: "command", id: file.id, run, timeoutMs, check });
  }
  const { seat, profile, ...rest } = file;
  const node: AgentNode = defined({
    kind: "agent",
    ...rest,
    profile: typeof profile === "object" ? { ...profile, name: file.id } : undefined,
    seats: seat === undefined ? undefined : [seat].flat().map(parseSeat),
  });
  if (profile) profiles.push({ node, part: profile, at: [...at, "profile"] });
  return node;
}

function itemBudgetOf(own: GraphBudget, outer: GraphBudget | undefined, at: Place, report: Report): GraphBudget {
  for (const cap of ["maxIterations", "maxTokens", "maxUsd"] as const)
    if ((own[cap] ?? 0) > (outer?.[cap] ?? Number.POSITIVE_INFINITY))
      report([...at, cap], `is above the ${outer?.[cap]} that all items share`, "Lower it, or raise the budget.");
  return withShares(own, outer);
}

function edgeOf(file: EdgeFile, at: Place, budget: GraphBudget | undefined, drafting: Drafting): GraphEdge {
  const { directive: _, ...edge } = file;
  if (edge.kind === "routes") {
    const { from, to, when } = edge;
    const target = typeof to === "string" || Array.isArray(to) ? { nodes: [to].flat() } : to;
    return defined({ ...edge, from: [from].flat(), to: target, when: when && matchesOf(when) });
  }
  if (edge.kind !== "maps") return edge;
  const inner = edge.graph as FlowFile | undefined;
  const own = edge.itemBudget ?? inner?.budget;
  const budgetAt = edge.itemBudget ? [...at, "itemBudget"] : [...at, "graph", "budget"];
  const itemBudget = own && itemBudgetOf(own, budget, budgetAt, drafting.report);
  const graph = inner && draftFlow(inner, [...at, "graph"], { ...budget, ...itemBudget }, drafting);
  return defined({ ...edge, graph, itemBudget });
}

/** The flow is fit to run only if the schema and the rules find nothing. */
export function draftFlow(file: FlowFile, at: Place, budget: GraphBudget | undefined, drafting: Drafting): Flow {
  const { isSound } = drafting;
  const sound = <Part>(parts: Part[] | undefined, key: string): Placed<Part>[] =>
    placed(parts, [...at, key]).filter((item) => isSound(item.at));
  /** A malformed node keeps its id, so that its edges are not blamed. */
  const named = <Part>(parts: Part[] | undefined, key: string, convert: (item: Placed<Part>) => GraphNode) =>
    placed(parts, [...at, key]).flatMap((item): Placed<GraphNode>[] => {
      if (isSound(item.at)) return [{ part: convert(item), at: item.at }];
      const id = isObject(item.part) ? item.part.id : item.part;
      return typeof id === "string" ? [{ part: { kind: "agent", id }, at: item.at }] : [];
    });

  const entry = sound(file.entry, "entry").map(({ part, at }) => {
    return { at, part: typeof part === "string" ? { node: part, task: {} } : { task: {}, ...part } };
  });
  const checkAt = [...at, file.check ? "check" : "deliverable"];
  const draft: Draft = {
    at,
    nodes: [
      ...named(file.nodes, "nodes", (item) => nodeOf(item.part, item.at, drafting)),
      ...named(file.gates, "gates", ({ part }) => ({ kind: "gate", ...part })),
    ],
    entry: file.entry === undefined ? undefined : entry,
    edges: sound(file.edges, "edges").map(({ part, at }) => ({ at, part: edgeOf(part, at, budget, drafting) })),
    check: { at: checkAt, part: isSound(checkAt) ? checkOf(file) : {} },
    isWhole: ["entry", "edges", "gates"].every((key) => isSound([...at, key])),
  };
  if (Array.isArray(file.nodes)) drafting.drafts.push(draft);
  return defined({
    name: file.graph,
    describe: file.describe,
    nodes: draft.nodes.map(({ part }) => part),
    entry: draft.entry?.map(({ part }) => part),
    edges: draft.edges.map(({ part }) => part),
    check: draft.check.part,
  });
}
