// Walking a graph again with the results of an earlier walk.
import type { Flow } from "../../formats/graph/graph.ts";
import { isPending, type Visit } from "./visit.ts";
import { Walk } from "./walk.ts";

const workOf = ({ node, task, after, files, resumes, scope }: Visit): unknown[] => [
  ...[node, task, after.map(({ id }) => id), files, resumes?.id],
  node.kind === "check" && scope.flow.check,
];

/** Reuses each old result whose visit has the same node, task and parents in `graph`. */
export function replay(graph: Flow, old: Walk, log = old.log): Walk {
  const walk = new Walk(graph);
  for (const entry of log) {
    const [before, now] = [old.visits.get(entry.visit), walk.visits.get(entry.visit)];
    if (before && now && Bun.deepEquals(workOf(before), workOf(now))) walk.accept(entry);
  }
  return walk;
}

/**
 * The results that do not depend on the visit. Where those alone would end its flow, so that it could not run again,
 * only the results from before it began.
 */
export function resultsWithout(old: Walk, { id, after }: Visit): Walk["log"] {
  const { flow } = old.top;
  const rest = replay(
    flow,
    old,
    old.log.filter(({ visit }) => visit !== id),
  );
  const again = rest.visits.get(id);
  if (again && isPending(again)) return rest.log;
  return old.log.slice(0, old.log.findLastIndex(({ visit }) => after.some((earlier) => earlier.id === visit)) + 1);
}
