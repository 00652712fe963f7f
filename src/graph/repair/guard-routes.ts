// A patch may not lead round a gate or a judge, or past its refusal.
import { DEFAULT_TRAVERSALS, type Flow, type RouteEdge } from "../../formats/graph/graph.ts";
import { describeMatch, describeTarget, holds } from "../../formats/graph/match.ts";
import { indexOf } from "../run/flow-index.ts";
import { isAsStrict, type ResultsOf, type Test, testOf } from "./conditions.ts";
import { exitsOf, reachedWithout, START, waysOut } from "./paths.ts";

const routesOf = (flow: Flow, id: string): RouteEdge[] => exitsOf(flow, id).filter((edge) => edge.kind === "routes");
export const testsOn = ({ when = [], from }: RouteEdge): Test[] => when.map((match) => testOf(match, from[0]));
const capOf = ({ maxTraversals = DEFAULT_TRAVERSALS }: RouteEdge): number => maxTraversals;
const wordsFor = ({ when }: RouteEdge): string => when?.map(describeMatch).join(" and ") ?? "any result";

export function bypasses(old: Flow, patched: Flow, id: string): string[] {
  const owing = waysOut(old).from.difference(waysOut(old, id).from);
  const [escaped] = owing.intersection(waysOut(patched, id).from).difference(new Set([id]));
  if (!escaped) return [];
  return [`It lets the run finish ${escaped === START ? "" : `after ${escaped} `}without passing ${id}.`];
}

export function gateFaults(old: Flow, patched: Flow, id: string): string[] {
  const [before, after] = [old, patched].map((flow) =>
    routesOf(flow, id).map(({ from, to, when }) => ({ from, to, when })),
  );
  const behind = new Set(old.nodes.map((node) => node.id)).difference(reachedWithout(old, id));
  const [exposed] = behind.intersection(reachedWithout(patched, id));
  return [
    ...(Bun.deepEquals(before, after) ? [] : [`It changes where the answers at gate ${id} lead.`]),
    ...(exposed ? [`It lets ${exposed} run before gate ${id} is answered.`] : []),
  ];
}

/** A route passes if the run can finish after it without coming back. The others hold the work up. */
function sortRoutes(flow: Flow, id: string): { passing: RouteEdge[]; holding: RouteEdge[] } {
  const { through } = waysOut(flow, id);
  const routes = routesOf(flow, id);
  return { passing: routes.filter(through), holding: routes.filter((edge) => !through(edge)) };
}

/** Whether the run can finish after this command has failed. What a join does with that is for its node to say. */
export function forgivesFailure(flow: Flow, id: string): boolean {
  const failure = { ok: false, exitCode: 1 };
  const barsFailure = (test: Test): boolean =>
    test.node === id && test.pointer.slice(1) in failure && !holds(test, failure);
  const handsItOn = ({ to }: RouteEdge): boolean =>
    routesOf(flow, id).length > 1 ||
    ("nodes" in to && to.nodes.every((next) => indexOf(flow).nodes.get(next)?.kind !== "command"));
  return sortRoutes(flow, id).passing.some((edge) =>
    edge.when ? !testsOn(edge).some(barsFailure) : edge.from.length === 1 && handsItOn(edge),
  );
}

/** No answer of the node's may let the work through that did not before. */
export function leniencies(old: Flow, patched: Flow, id: string, resultsOf: ResultsOf): string[] {
  const [before, after] = [sortRoutes(old, id), sortRoutes(patched, id)];
  const keeps = (was: RouteEdge, is: RouteEdge): boolean => isAsStrict(testsOn(was), testsOn(is), resultsOf);
  const ways = new Set(before.passing.map(({ to }) => describeTarget(to))).size;
  // A node with several ways on sorts the work and does not judge it, and one with none lacks the route for a pass.
  const fillsGap = (edge: RouteEdge): boolean =>
    edge.when !== undefined &&
    (ways === 0 || (ways > 1 && "nodes" in edge.to)) &&
    !before.holding.some((was) => was.when && testsOn(was).length > 0 && keeps(was, edge));
  const opened = after.passing.filter((edge) => !before.passing.some((was) => keeps(was, edge)) && !fillsGap(edge));
  // A refusal that loses its route, or meets a lower cap, falls to a last route that takes anything.
  const dropped = after.passing.some(({ when }) => !when)
    ? before.holding.filter(
        (was) =>
          was.when &&
          !after.holding.some(
            (is) => is.when?.length === was.when?.length && keeps(was, is) && capOf(is) >= capOf(was),
          ),
      )
    : [];
  return [...opened, ...dropped].map(
    (edge) =>
      `It lets the run finish when ${id} gives ${wordsFor(edge)}. Route that back or to a stop, or give ${id} an output schema.`,
  );
}
