// Rules for a graph with no entry, in which one root delegates to workers.
import type { Draft } from "./draft.ts";
import type { Report } from "./problems.ts";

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
