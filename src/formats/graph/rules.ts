// What a schema cannot say about a graph: that its parts fit together.

import { closest, didYouMean } from "../../base/suggest.ts";
import type { Draft, Placed } from "./draft.ts";
import {
  type GateNode,
  type GraphEdge,
  type GraphNode,
  isCheckNode,
  type MapEdge,
  type RouteEdge,
  sourcesOf,
  targetsOf,
} from "./graph.ts";
import type { Match } from "./match.ts";
import { checkPaths } from "./path-rules.ts";
import type { Place, Report } from "./problems.ts";

interface Survey {
  nodes: Map<string, GraphNode>;
  outgoing: Map<string, Placed<GraphEdge>[]>;
  /** Entries, and nodes that a route or a map's end leads to. */
  entered: Set<string>;
  report: Report;
}

function checkPicker(ids: string[], at: Place, { nodes, report }: Survey): void {
  if (ids.length !== 1 || nodes.get(ids[0] as string)?.kind === "gate")
    report([...at, "files"], "is pick, which needs one agent or command to choose", "Lead to one, or write merge.");
}

function checkRoute(route: RouteEdge, at: Place, survey: Survey): void {
  const { outgoing, report } = survey;
  const visible = new Set([...route.from, ...(route.evidence ?? [])]);
  for (const { node } of route.when ?? [])
    if (node !== undefined && !visible.has(node) && survey.nodes.has(node))
      report([...at, "when"], `reads ${node}, which is not the route's source`, `Add ${node} to evidence.`);
  if (route.from.length === 1) {
    if (route.files) report([...at, "files"], "is only for joins and maps", "Remove it.");
    return;
  }
  if (route.when) report([...at, "when"], "cannot be on a join", "Join into a node, and route on its result.");
  if (route.files === "pick") checkPicker(targetsOf(route), at, survey);
  for (const id of route.from.filter((id) => outgoing.get(id)?.length !== 1))
    report([...at, "from"], `joins ${id}, which has other edges`, "Make the join each member's only edge.");
}

function checkMap(map: MapEdge, at: Place, survey: Survey): void {
  const { nodes, outgoing, entered, report } = survey;
  if (outgoing.get(map.from)?.length !== 1)
    report([...at, "from"], `is ${map.from}, which has other edges`, "Make the map its only edge.");
  if (map.files === "pick") checkPicker([map.join], at, survey);
  for (const field of ["to", "join"] as const)
    if (isCheckNode(nodes.get(map[field] ?? "")))
      report([...at, field], "is a check node, which cannot be a map's item or join", "Use run in place of check.");
  if (map.to === undefined) return;
  const advice = "Give the map a node of its own; for several steps an item, use graph.";
  if (nodes.get(map.to)?.kind === "gate") report([...at, "to"], "is a gate", "Map to an agent or a command.");
  else if (outgoing.has(map.to) || entered.has(map.to))
    report([...at, "to"], `is ${map.to}, which also runs outside the map`, advice);
}

function checkOrder(id: string, edges: Placed<GraphEdge>[], report: Report): void {
  const fallback = edges.findIndex(({ part }) => part.kind === "routes" && part.from.length === 1 && !part.when);
  const { at } = edges[fallback] ?? {};
  const advice = "Move it down or give it a when. To start several nodes at once, write to: [a, b].";
  if (at && fallback < edges.length - 1) report(at, `has no when, so it must be the last edge from ${id}`, advice);
}

function checkGate({ id, choices, explain = [] }: GateNode, at: Place, isWhole: boolean, survey: Survey): void {
  const { outgoing, report } = survey;
  const offered = new Set<unknown>(choices);
  const unrouted = new Set(offered);
  function checkChoice(choice: unknown, place: Place): void {
    const advice = (): string => didYouMean(closest(String(choice), choices)) ?? `Use ${choices.join(", ")}.`;
    if (!offered.has(choice)) report(place, `has ${JSON.stringify(choice)}, which is not a choice of ${id}`, advice());
  }
  if (offered.size < choices.length) report([...at, "choices"], "lists a choice twice", "Keep one.");
  for (const choice of explain) checkChoice(choice, [...at, "explain"]);
  for (const { part, at: edgeAt } of outgoing.get(id) ?? []) {
    const when = part.kind === "routes" && part.from.length === 1 ? part.when : undefined;
    const match = when?.find(
      ({ node = id, pointer, exists }) => node === id && pointer === "/choice" && exists === undefined,
    );
    if (!match)
      report(edgeAt, `leaves the gate ${id} without naming a choice`, "Write when: {pointer: /choice, equals: …}.");
    for (const choice of match ? (match.in ?? [match.equals]) : []) {
      checkChoice(choice, [...edgeAt, "when"]);
      unrouted.delete(choice);
    }
  }
  for (const choice of isWhole ? unrouted : []) {
    const advice = `Add a route from ${id} with when: {pointer: /choice, equals: ${choice}}.`;
    report([...at, "choices"], `has ${choice}, which no edge routes`, advice);
  }
}

/** The output holds only the nodes that a branch ends at. */
function checkEnds({ check }: Draft, { nodes, outgoing, entered, report }: Survey): void {
  const canEnd = (id: string): boolean =>
    outgoing.get(id)?.some(({ part }) => targetsOf(part).length === 0) ?? entered.has(id);
  for (const { node } of check.part.when ?? [])
    if (node !== undefined && nodes.has(node) && !canEnd(node))
      report(check.at, `reads ${node}, but the flow never ends there`, "Name a node with no edges or with a finish.");
}

function checkFlow(draft: Draft, nodes: Map<string, GraphNode>, report: Report): void {
  const survey: Survey = { nodes, outgoing: new Map(), entered: new Set(), report };
  const { outgoing, entered } = survey;
  for (const { part, at } of draft.entry ?? []) {
    if (entered.has(part.node)) report(at, `starts ${part.node} twice`, "Keep one, or map over a list.");
    entered.add(part.node);
  }
  for (const edge of draft.edges) {
    for (const id of targetsOf(edge.part)) entered.add(id);
    for (const id of sourcesOf(edge.part)) outgoing.getOrInsert(id, []).push(edge);
  }

  for (const { part, at } of draft.edges) {
    if (part.kind === "routes") checkRoute(part, at, survey);
    else if (part.kind === "maps") checkMap(part, at, survey);
    else
      report(
        [...at, "kind"],
        `is ${part.kind}, which a graph with an entry cannot have`,
        "Use routes, or remove entry.",
      );
  }
  for (const [id, edges] of outgoing) checkOrder(id, edges, report);
  for (const { part, at } of draft.nodes) if (part.kind === "gate") checkGate(part, at, draft.isWhole, survey);
  if (draft.isWhole) checkEnds(draft, survey);
}

/** Gives the nodes that the maps of a graph with no entry run. `taken` are the root and the analysts. */
function checkTeamMaps({ edges }: Draft, workers: Set<string>, taken: Set<string>, report: Report): Set<string> {
  const maps = edges.flatMap(({ part, at }) => (part.kind === "maps" ? [{ ...part, at }] : []));
  const mapped = new Set<string>();
  for (const { at, ...map } of maps) {
    const needsEntry = "is not supported in a graph with no entry";
    if (map.graph) report([...at, "graph"], `${needsEntry}: a worker is one agent`, "Map to a node, or write a flow.");
    if (map.files === "pick")
      report([...at, "files"], `${needsEntry}: all work is merged`, "Remove it, or write a flow.");
    for (const field of ["to", "join"] as const) {
      const id = map[field];
      if (id === undefined) continue;
      if (workers.has(id) || taken.has(id) || mapped.has(id))
        report([...at, field], `is ${id}, which also runs outside the map`, "Give the map a node of its own.");
      mapped.add(id);
    }
  }
  const sources = new Set(workers);
  for (const id of sources) for (const { from, join } of maps) if (from === id) sources.add(join);
  for (const { from, at } of maps.filter(({ from }) => !sources.has(from)))
    report([...at, "from"], `is ${from}, which is neither a worker nor another map's join`, "Delegate to it.");
  return mapped;
}

function checkTeam(draft: Draft, report: Report): void {
  const { at: flowAt, nodes, edges, isWhole } = draft;
  const delegations = edges.flatMap(({ part, at }) => (part.kind === "delegates" ? [{ ...part, at }] : []));
  const analyses = edges.flatMap(({ part, at }) => (part.kind === "analyzes" ? [{ ...part, at }] : []));
  const root = delegations[0]?.from;
  if (root === undefined) {
    const advice = `Add entry: [${nodes[0]?.part.id ?? "…"}], or have one root node delegate to the others.`;
    if (isWhole) report([...flowAt, "entry"], "is missing", advice);
    return;
  }

  for (const { part, at } of edges)
    if (part.kind === "routes")
      report([...at, "kind"], "is routes, which needs an entry", "Use only delegates, analyzes and maps, or add one.");

  const workers = new Set<string>();
  for (const { from, to, at } of delegations) {
    if (from !== root) report([...at, "from"], `is a second root besides ${root}`, `Delegate from ${root}.`);
    if (to === root) report([...at, "to"], "is the root", "Delegate to another node.");
    else if (workers.has(to)) report(at, `delegates to ${to} a second time`, "Keep one edge, and set maxTraversals.");
    workers.add(to);
  }

  const ids = new Set(nodes.map(({ part }) => part.id));
  const isOutsider = (id: string): boolean => isWhole && ids.has(id) && !workers.has(id);
  for (const { analyst, over, to, at } of analyses) {
    if (analyst === root || workers.has(analyst))
      report([...at, "analyst"], `is ${analyst}, which is the root or a worker`, "Give the analyst a node of its own.");
    for (const id of over.filter(isOutsider))
      report([...at, "over"], `has ${id}, which is not a worker`, "List nodes that the root delegates to.");
    if (to !== root && isOutsider(to)) report([...at, "to"], "is neither the root nor a worker", `Report to ${root}.`);
  }

  const analysts = new Set(analyses.map(({ analyst }) => analyst));
  const mapped = checkTeamMaps(draft, workers, new Set([root, ...analysts]), report);
  for (const { part, at } of nodes) {
    const kind = isCheckNode(part) ? "check node" : part.kind;
    if (kind !== "agent") report(at, `is a ${kind}, which needs an entry`, "Remove it, or write a flow.");
    else if (part.id !== root && !analysts.has(part.id) && !mapped.has(part.id) && isOutsider(part.id))
      report(at, `(${part.id}) is never reached`, "Delegate to it, or remove it.");
  }
}

/** Suggestions for misspelt ids are limited, because each one scans every id. */
const MAX_GUESSES = 20;

const nodesIn = (when: Match[] = []): string[] => when.flatMap(({ node }) => node ?? []);

/** The ids that an edge names, by field. */
function namesIn(edge: GraphEdge): Record<string, string | string[] | undefined> {
  if (edge.kind === "analyzes") return { analyst: edge.analyst, over: edge.over, to: edge.to };
  if (edge.kind === "routes")
    return { from: edge.from, to: targetsOf(edge), evidence: edge.evidence, when: nodesIn(edge.when) };
  return { from: edge.from, to: edge.to, join: edge.kind === "maps" ? edge.join : undefined };
}

export function checkRules(draft: Draft, report: Report): void {
  const nodes = new Map<string, GraphNode>();
  for (const { part, at } of draft.nodes) {
    if (nodes.has(part.id)) report([...at, "id"], `is ${part.id}, which is used twice`, "Rename one of them.");
    else nodes.set(part.id, part);
  }

  let unknown = 0;
  function checkName(id: string, at: Place): void {
    if (nodes.has(id)) return;
    const guess = ++unknown <= MAX_GUESSES ? didYouMean(closest(id, [...nodes.keys()])) : undefined;
    const ending = /^(finish|stop|end|done)$/i.test(id)
      ? "To end the flow, write {finish: why} or {stop: why}."
      : undefined;
    const hosted = at.at(-1) === "analyst" ? ": an analyst that a host program registers is not supported" : "";
    report(at, `names ${id}, which is not a node${hosted}`, guess || ending || "Add it to nodes.");
  }
  for (const { part, at } of draft.entry ?? []) checkName(part.node, at);
  for (const { part, at } of draft.edges)
    for (const [field, ids = []] of Object.entries(namesIn(part)))
      for (const id of [ids].flat()) checkName(id, [...at, field]);
  // A misspelt id would also make its node look unreached.
  const isWhole = draft.isWhole && unknown === 0;
  for (const id of nodesIn(draft.check.part.when)) checkName(id, draft.check.at);

  if (draft.entry) {
    checkFlow({ ...draft, isWhole }, nodes, report);
    const distinct = draft.nodes.filter(({ part }) => nodes.get(part.id) === part);
    checkPaths({ ...draft, nodes: distinct, isWhole }, report);
  } else checkTeam({ ...draft, isWhole }, report);
}
