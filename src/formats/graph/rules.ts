// What a schema cannot say about a graph: that its parts fit together.

import { closest, didYouMean } from "../../base/suggest.ts";
import type { Draft } from "./draft.ts";
import { checkFlow } from "./flow-rules.ts";
import type { GraphEdge, GraphNode, Match } from "./graph.ts";
import { checkPaths, targetsOf } from "./path-rules.ts";
import type { Place, Report } from "./problems.ts";

export function checkTeam({ at: flowAt, nodes, edges, isWhole }: Draft, report: Report): void {
  const delegations = edges.flatMap(({ part, at }) => (part.kind === "delegates" ? [{ ...part, at }] : []));
  const analyses = edges.flatMap(({ part, at }) => (part.kind === "analyzes" ? [{ ...part, at }] : []));
  const root = delegations[0]?.from;
  if (root === undefined) {
    const advice = `Add entry: [${nodes[0]?.part.id ?? "…"}], or have one root node delegate to the others.`;
    if (isWhole) report([...flowAt, "entry"], "is missing", advice);
    return;
  }

  for (const { part, at } of edges)
    if (part.kind === "routes" || part.kind === "maps")
      report([...at, "kind"], `is ${part.kind}, which needs an entry`, "Use only delegates and analyzes, or neither.");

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
  for (const { part, at } of nodes) {
    if (part.kind !== "agent") report(at, `is a ${part.kind}, which needs an entry`, "Remove it, or write a flow.");
    else if (part.id !== root && !analysts.has(part.id) && isOutsider(part.id))
      report(at, `(${part.id}) is never reached`, "Delegate to it, or remove it.");
  }
}

/** Suggestions for misspelt ids are limited, because each one scans every id. */
const MAX_GUESSES = 20;

const nodesIn = (when: Match[] = []): string[] => when.flatMap(({ node }) => node ?? []);

/** The ids that an edge names, by field. */
function namesIn(edge: GraphEdge): Record<string, string | string[] | undefined> {
  switch (edge.kind) {
    case "routes":
      return { from: edge.from, to: targetsOf(edge), evidence: edge.evidence, when: nodesIn(edge.when) };
    case "maps":
      return { from: edge.from, to: edge.to, join: edge.join };
    case "delegates":
      return { from: edge.from, to: edge.to };
    case "analyzes":
      return { analyst: edge.analyst, over: edge.over, to: edge.to };
  }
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
    report(at, `names ${id}, which is not a node`, guess || ending || "Add it to nodes.");
  }
  for (const { part, at } of draft.entry ?? []) checkName(part.node, at);
  for (const { part, at } of draft.edges)
    for (const [field, ids = []] of Object.entries(namesIn(part)))
      for (const id of [ids].flat()) checkName(id, [...at, field]);
  // A misspelt id would also make its node look unreached.
  const isWhole = draft.isWhole && unknown === 0;
  for (const id of nodesIn(draft.check.part.when)) checkName(id, draft.check.at);

  if (draft.entry) checkFlow({ ...draft, isWhole }, nodes, report);
  else checkTeam({ ...draft, isWhole }, report);
  const distinct = draft.nodes.filter(({ part }) => nodes.get(part.id) === part);
  if (draft.entry) checkPaths({ ...draft, nodes: distinct, isWhole }, report);
}
