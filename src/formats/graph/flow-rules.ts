// Rules for the edges of a graph that has an entry.
import { closest, didYouMean } from "../../base/suggest.ts";
import type { Draft, Placed } from "./draft.ts";
import type { GateNode, GraphEdge, GraphNode, MapEdge, RouteEdge } from "./graph.ts";
import { sourcesOf, targetsOf } from "./path-rules.ts";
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
  if (map.to === undefined) return;
  if (nodes.get(map.to)?.kind === "gate") report([...at, "to"], "is a gate", "Map to an agent or a command.");
  else if (outgoing.has(map.to) || entered.has(map.to))
    report(
      [...at, "to"],
      `is ${map.to}, which also runs outside the map`,
      "Give the map a node of its own; for several steps an item, use graph.",
    );
}

function checkOrder(id: string, edges: Placed<GraphEdge>[], report: Report): void {
  const fallback = edges.findIndex(({ part }) => part.kind === "routes" && part.from.length === 1 && !part.when);
  const { at } = edges[fallback] ?? {};
  if (at && fallback < edges.length - 1)
    report(
      at,
      `has no when, so it must be the last edge from ${id}`,
      "Move it down or give it a when. To start several nodes at once, write to: [a, b].",
    );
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
  for (const choice of isWhole ? unrouted : [])
    report(
      [...at, "choices"],
      `has ${choice}, which no edge routes`,
      `Add a route from ${id} with when: {pointer: /choice, equals: ${choice}}.`,
    );
}

/** The output holds only the nodes that a branch ends at. */
function checkEnds({ check }: Draft, { nodes, outgoing, entered, report }: Survey): void {
  const canEnd = (id: string): boolean =>
    outgoing.get(id)?.some(({ part }) => targetsOf(part).length === 0) ?? entered.has(id);
  for (const { node } of check.part.when ?? [])
    if (node !== undefined && nodes.has(node) && !canEnd(node))
      report(check.at, `reads ${node}, but the flow never ends there`, "Name a node with no edges or with a finish.");
}

export function checkFlow(draft: Draft, nodes: Map<string, GraphNode>, report: Report): void {
  const survey: Survey = { nodes, outgoing: new Map(), entered: new Set(), report };
  const { outgoing, entered } = survey;
  for (const { part, at } of draft.entry ?? []) {
    if (entered.has(part.node)) report(at, `starts ${part.node} twice`, "Keep one, or map over a list.");
    entered.add(part.node);
  }
  for (const edge of draft.edges) {
    for (const id of edge.part.kind === "maps" ? [edge.part.join] : targetsOf(edge.part)) entered.add(id);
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
