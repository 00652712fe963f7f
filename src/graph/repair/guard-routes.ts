// A patch may not loosen a condition, or lead round a gate or a judge, or past its refusal.

import { closest } from "../../base/suggest.ts";
import {
  capOf,
  describeTarget,
  exitsOf,
  type Flow,
  indexOf,
  isCheckNode,
  type MapEdge,
  type RouteEdge,
  routesOf,
  sourcesOf,
  targetsOf,
} from "../../formats/graph/graph.ts";
import {
  describeMatch,
  holds,
  type Match,
  pointerParts,
  type Test,
  testOf,
  unwrapJson,
  valueAt,
} from "../../formats/graph/match.ts";

/** Every result that the run got from a node. */
export type ResultsOf = (node: string) => unknown[];

export const wantedBy = ({ exists, in: values, equals }: Match): unknown[] =>
  exists === undefined ? (values ?? [equals]) : [];

function leavesOf(wrapped: unknown): unknown[] {
  const value = unwrapJson(wrapped);
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(leavesOf) : [value];
}

function isRespelt(before: string, after: string): boolean {
  const [was = "", is = ""] = [before, after].map((pointer) => pointerParts(pointer).at(-1)?.toLowerCase());
  // A prefix may turn the meaning round, as in valid and invalid.
  return was === is || (!is.endsWith(was) && !was.endsWith(is) && closest(was, [is]) !== undefined);
}

/** A pointer may move only if it never found anything, and only to a field that can be no other than the one meant. */
function mayMove(before: Test, pointer: string, results: unknown[]): boolean {
  if (results.length === 0 || results.some((result) => valueAt(result, before.pointer) !== undefined)) return false;
  if (before.exists === false || valueAt(results.at(-1), pointer) === undefined) return false;
  const kinds = new Set(wantedBy(before).map((value) => typeof value));
  const candidates = leavesOf(results.at(-1)).filter((leaf) => kinds.has(typeof leaf));
  return isRespelt(before.pointer, pointer) || kinds.has("string") || candidates.length === 1;
}

/** Each old test is still there, wanting the same values or fewer. */
export const isAsStrict = (before: Test[], after: Test[], resultsOf: ResultsOf): boolean =>
  before.every((was) =>
    after.some(
      (is) =>
        is.node === was.node &&
        is.exists === was.exists &&
        wantedBy(is).every((value) => wantedBy(was).includes(value)) &&
        (is.pointer === was.pointer || mayMove(was, is.pointer, resultsOf(was.node))),
    ),
  );

/** Stands for the flow's entry. No node's id has brackets. */
const START = "(entry)";

type Exit = RouteEdge | MapEdge;

const entryOf = ({ entry = [] }: Flow): RouteEdge => ({
  kind: "routes",
  from: [START],
  to: { nodes: entry.map(({ node }) => node) },
});

/** The nodes that can run before `avoided` has. */
function reachedWithout(flow: Flow, avoided: string): Set<string> {
  const reached = new Set(targetsOf(entryOf(flow)));
  for (const id of reached)
    for (const edge of exitsOf(flow, id))
      if (!sourcesOf(edge).includes(avoided)) for (const target of targetsOf(edge)) reached.add(target);
  return reached;
}

/**
 * The nodes, with `START`, and the edges after which the flow can come to its check. A fork ends when all of its
 * branches do, or when one takes a `finish`, which cancels the others.
 */
function waysOut(flow: Flow, avoided?: string): { from: Set<string>; through(edge: Exit): boolean } {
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

export const testsOn = ({ when = [], from }: RouteEdge): Test[] => when.map((match) => testOf(match, from[0]));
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

/** A route accepts the work if the run can finish after it without coming back to the node. The others refuse it. */
function sortRoutes(flow: Flow, id: string): { accepting: RouteEdge[]; refusing: RouteEdge[] } {
  const { through } = waysOut(flow, id);
  const routes = routesOf(flow, id);
  return { accepting: routes.filter(through), refusing: routes.filter((edge) => !through(edge)) };
}

/** Whether the run can finish after this command has failed. What a join does with that is for its node to say. */
export function forgivesFailure(flow: Flow, id: string): boolean {
  const isCheck = isCheckNode(indexOf(flow).nodes.get(id));
  const failure = { [isCheck ? "pass" : "ok"]: false, exitCode: 1 };
  const barsFailure = (test: Test): boolean =>
    test.node === id && test.pointer.slice(1) in failure && !holds(test, failure);
  const handsItOn = ({ to }: RouteEdge): boolean =>
    isCheck ||
    routesOf(flow, id).length > 1 ||
    ("nodes" in to && to.nodes.every((next) => indexOf(flow).nodes.get(next)?.kind !== "command"));
  return sortRoutes(flow, id).accepting.some((edge) =>
    edge.when ? !testsOn(edge).some(barsFailure) : edge.from.length === 1 && handsItOn(edge),
  );
}

/** No answer of the node's may let the work through that did not before. */
export function leniencies(old: Flow, patched: Flow, id: string, resultsOf: ResultsOf): string[] {
  const [before, after] = [sortRoutes(old, id), sortRoutes(patched, id)];
  const keeps = (was: RouteEdge, is: RouteEdge): boolean => isAsStrict(testsOn(was), testsOn(is), resultsOf);
  const ways = new Set(before.accepting.map(({ to }) => describeTarget(to))).size;
  // A new accepting route is allowed where the node had none at all, or had several and so only sorts the work.
  const fillsGap = (edge: RouteEdge): boolean =>
    edge.when !== undefined &&
    (ways === 0 || (ways > 1 && "nodes" in edge.to)) &&
    !before.refusing.some((was) => was.when && testsOn(was).length > 0 && keeps(was, edge));
  const opened = after.accepting.filter((edge) => !before.accepting.some((was) => keeps(was, edge)) && !fillsGap(edge));
  // A refusal that loses its route, or meets a lower cap, falls to a last route that takes anything.
  const dropped = after.accepting.some(({ when }) => !when)
    ? before.refusing.filter(
        (was) =>
          was.when &&
          !after.refusing.some(
            (is) => is.when?.length === was.when?.length && keeps(was, is) && capOf(is) >= capOf(was),
          ),
      )
    : [];
  return [...opened, ...dropped].map(
    (edge) =>
      `It lets the run finish when ${id} gives ${wordsFor(edge)}. Route that back or to a stop, or give ${id} an output schema.`,
  );
}
