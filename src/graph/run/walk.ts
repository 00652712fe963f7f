// Decides what runs next from the results so far. No I/O, and no clock.

import type { Ending } from "../../api/graph/report.ts";
import {
  capOf,
  collectsFailures,
  describeTarget,
  type Exit,
  type Flow,
  indexOf,
  type MapEdge,
  type RouteEdge,
  rootOf,
  routesOf,
} from "../../formats/graph/graph.ts";
import { describeMatch, holds, unwrapJson, valueAt } from "../../formats/graph/match.ts";
import { itemTask, joinTask } from "../map-tasks.ts";
import type { Failed, Finished } from "./entries.ts";
import { CHECK, isPending, type Mapping, outputOf, type Scope, shortHash, type Visit } from "./visit.ts";

type Arrival = Pick<Visit, "task" | "evidence" | "after" | "files" | "resumes"> & { inherits?: boolean };

const resultOf = (visit: Visit | undefined): unknown => visit?.finished?.result;
const excerpt = (value: unknown): string => (JSON.stringify(value) ?? "nothing").replace(/^(.{200}).+/s, "$1…");

/** The first route that `result` would take out of the visit's node, and the first that only its cap keeps it from. */
export function chooseRoute({ scope, node }: Visit, result: unknown): { taken?: Exit; capped?: RouteEdge } {
  const read = (id = node.id): unknown => (id === node.id ? result : resultOf(scope.latest.get(id)));
  let capped: RouteEdge | undefined;
  for (const placed of indexOf(scope.flow).exits.get(node.id) ?? []) {
    const { edge, index } = placed;
    if (edge.kind === "maps") return { taken: placed };
    if (!(edge.when ?? []).every((match) => holds(match, read(match.node)))) continue;
    if ((scope.traversals[index] ?? 0) < capOf(edge)) return { taken: placed };
    capped ??= edge;
  }
  return { capped };
}

export class Walk {
  readonly visits = new Map<string, Visit>();
  /** The results that it has taken, in order. */
  readonly log: (Finished | Failed)[] = [];
  /** Visits that can start. The runner takes them from here. */
  readonly due: Visit[] = [];
  /** Visits and scopes that have ended. The runner takes them from here, and frees their sandboxes and budgets. */
  readonly over: (Visit | Scope)[] = [];
  readonly top: Scope;

  constructor(graph: Flow) {
    this.top = this.open("", graph);
    this.enter(this.top, []);
  }

  accept(entry: Finished | Failed): void {
    const visit = this.visits.get(entry.visit);
    if (!visit || visit.finished || visit.cancelled) return;
    const { scope, node } = visit;
    this.log.push(entry);
    if (entry.type === "failed") {
      const { message, cause } = entry.error;
      this.end(scope, { reason: "node-failed", detail: cause ? `${message}: ${cause}` : message, visit: visit.id });
      return;
    }
    visit.finished = entry;
    scope.latest.set(node.id, visit);
    scope.live.delete(node.id);
    this.over.push(visit);
    if (scope.ending) return;
    if (node === CHECK) this.complete(scope, visit);
    else this.route(visit);
    this.closeIfIdle(scope);
  }

  private open(id: string, flow: Flow, item?: Scope["item"]): Scope {
    const maps = { counts: new Map(), latest: new Map(), live: new Map(), arrived: new Map() };
    return { id, flow, item, ...maps, traversals: flow.edges.map(() => 0), leaves: [] };
  }

  private enter(scope: Scope, after: Visit[]): void {
    const { flow, item } = scope;
    for (const { node, task: own } of flow.entry ?? [{ node: rootOf(flow), task: {} }]) {
      const task = item ? itemTask(item.mapping.edge, item.mapping.items[item.index], item.index, own) : own;
      this.reach(scope, node, { task, after });
    }
  }

  private reach(scope: Scope, nodeId: string, { inherits, ...arrival }: Arrival): void {
    const count = (scope.counts.get(nodeId) ?? 0) + 1;
    const id = `${scope.id && `${scope.id}/`}${nodeId}#${count}`;
    const node = indexOf(scope.flow).nodes.get(nodeId) ?? CHECK;
    const giver = inherits ? arrival.after[0] : undefined;
    const sandboxKey = giver?.sandboxKey ?? shortHash(id);
    const visit: Visit = { id, order: this.visits.size, scope, node, sandboxKey, ...arrival };
    if (giver) giver.sandboxReused = true;
    scope.counts.set(nodeId, count);
    scope.live.set(nodeId, visit);
    this.visits.set(id, visit);
    this.due.push(visit);
  }

  private route(visit: Visit): void {
    const { scope, node } = visit;
    if (!indexOf(scope.flow).exits.has(node.id)) {
      scope.leaves.push(visit);
      return;
    }
    const { taken, capped } = chooseRoute(visit, resultOf(visit));
    if (!taken) {
      const wanted = routesOf(scope.flow, node.id).flatMap(({ when = [] }) => when.map(describeMatch));
      const detail = capped
        ? `the route from ${node.id} to ${describeTarget(capped.to)} is at its cap of ${capOf(capped)}`
        : `${node.id} gave ${excerpt(resultOf(visit))}, and its routes want ${wanted.join(" or ")}`;
      this.end(scope, { reason: capped ? "loop-cap" : "unrouted", detail, visit: visit.id });
      return;
    }
    const { edge, index } = taken;
    visit.route = { edge: index, to: edge.kind === "maps" ? `each of ${edge.pointer}` : describeTarget(edge.to) };
    const after = [...(scope.arrived.get(index) ?? []), visit];
    if (edge.kind === "routes" && !edge.from.every((id) => after.some(({ node }) => node.id === id))) {
      scope.arrived.set(index, after);
      return;
    }
    scope.arrived.delete(index);
    scope.traversals[index] = (scope.traversals[index] ?? 0) + 1;
    if (edge.kind === "maps") this.map(visit, edge);
    else this.follow(visit, edge, after);
  }

  private follow(visit: Visit, edge: RouteEdge, arrivals: Visit[]): void {
    const { scope } = visit;
    const { from, to, files } = edge;
    // In the file's order, so that a merge does not depend on which branch was quicker.
    const after = arrivals.toSorted((a, b) => from.indexOf(a.node.id) - from.indexOf(b.node.id));
    if ("stop" in to) {
      this.end(scope, { reason: "stopped", detail: to.stop, visit: visit.id });
      return;
    }
    if ("finish" in to) {
      this.cancelAll(scope);
      scope.arrived.clear();
      scope.leaves.push(...after);
      scope.finish = to.finish;
      return;
    }
    const resultsOf = (ids: string[]): Record<string, unknown> =>
      Object.fromEntries(ids.flatMap((id) => (scope.latest.has(id) ? [[id, resultOf(scope.latest.get(id))]] : [])));
    const origin = from.length > 1 ? { nodes: resultsOf(from) } : { node: visit.node.id, result: resultOf(visit) };
    const task = { from: origin, evidence: resultsOf(edge.evidence ?? []) };
    const evidence = { ...task.evidence, ...resultsOf(from) };
    const inherits = from.length === 1 && to.nodes.length === 1;
    if (!this.areFree(visit, to.nodes)) return;
    for (const id of to.nodes) {
      const resumes = edge.continuity === "resume" ? scope.latest.get(id) : undefined;
      this.reach(scope, id, { task, evidence, after, files, resumes, inherits });
    }
  }

  private areFree({ scope, id, node }: Visit, targets: string[]): boolean {
    const busy = targets.find((target) => scope.live.has(target));
    if (busy)
      this.end(scope, { reason: "target-live", detail: `${node.id} leads to ${busy}, which is running`, visit: id });
    return !busy;
  }

  private map(source: Visit, edge: MapEdge): void {
    const { scope, id, node } = source;
    const items = unwrapJson(valueAt(resultOf(source), edge.pointer));
    const wasCut = valueAt(resultOf(source), "/truncated") === true;
    const place = `${node.id}${edge.pointer}${wasCut ? ", of which only the end was kept," : ""}`;
    if (!Array.isArray(items) || items.length > edge.maxItems) {
      const detail = Array.isArray(items)
        ? `${place} has ${items.length} items, and maxItems is ${edge.maxItems}`
        : `${place} is ${excerpt(items)}, not a list; ${node.id} gave ${excerpt(resultOf(source))}`;
      this.end(scope, { reason: "bad-items", detail, visit: id });
      return;
    }
    const mapping: Mapping = { edge, source, items, scopes: [], ended: 0 };
    scope.live.set(node.id, mapping);
    this.advance(mapping);
  }

  private advance(mapping: Mapping): void {
    const { edge, source, items, scopes } = mapping;
    const { scope } = source;
    while (scopes.length < items.length && scopes.length - mapping.ended < edge.concurrency) {
      const index = scopes.length;
      const node = indexOf(scope.flow).nodes.get(edge.to ?? "");
      const alone = { nodes: node ? [node] : [], entry: [{ node: edge.to ?? "", task: {} }], edges: [], check: {} };
      const item = this.open(`${source.id}[${index}]`, edge.graph ?? alone, { mapping, index });
      scopes.push(item);
      this.enter(item, [source]);
    }
    if (mapping.ended < items.length) return;
    scope.live.delete(source.node.id);
    const settled = scopes.map(({ last, ending }) => (last ? { result: resultOf(last) } : { reason: ending?.detail }));
    const after = scopes.flatMap(({ last }) => last ?? []);
    const task = joinTask(edge, source.id, items, settled);
    if (edge.files === "pick" && after.length === 0) {
      const why = settled[0] ? `every item failed, the first with: ${settled[0].reason}` : "the list is empty";
      this.end(scope, { reason: "stopped", detail: `there is nothing to pick from: ${why}`, visit: source.id });
      return;
    }
    if (this.areFree(source, [edge.join]))
      this.reach(scope, edge.join, after.length > 0 ? { task, after, files: edge.files } : { task, after: [source] });
  }

  private closeIfIdle(scope: Scope): void {
    if (scope.ending || scope.live.size > 0) return;
    const [[index, arrivals] = []] = scope.arrived;
    if (index !== undefined && arrivals) {
      const { from } = scope.flow.edges[index] as RouteEdge;
      const missing = from.filter((id) => !arrivals.some(({ node }) => node.id === id));
      const detail = `the join of ${from.join(", ")} waits for ${missing.join(", ")}, and nothing leads there now`;
      this.end(scope, { reason: "join-incomplete", detail, visit: arrivals[0]?.id });
      return;
    }
    if (scope.item?.mapping.edge.to) {
      this.complete(scope, scope.leaves[0] as Visit);
      return;
    }
    const latest = new Map(scope.leaves.map((leaf) => [leaf.node.id, leaf]));
    const after = [...latest.values()].sort((a, b) => a.id.localeCompare(b.id, "en", { numeric: true }));
    this.reach(scope, CHECK.id, { task: outputOf(scope), after });
  }

  private complete(scope: Scope, last: Visit): void {
    scope.last = last;
    this.end(scope, { reason: "finished", detail: scope.finish ?? "every branch came to its end", visit: last.id });
  }

  private end(scope: Scope, ending: Ending): void {
    if (scope.ending) return;
    scope.ending = ending;
    this.over.push(scope);
    const mapping = scope.item?.mapping;
    const goesOn = scope.last || (mapping && collectsFailures(mapping.edge));
    // After a fault in the graph, work under way may finish, for a repaired graph to use.
    if (goesOn || ending.reason === "stopped") this.cancelAll(scope);
    if (!mapping || mapping.source.scope.ending) return;
    if (!goesOn) {
      this.end(mapping.source.scope, ending);
      return;
    }
    mapping.ended++;
    this.advance(mapping);
  }

  private cancelAll(scope: Scope): void {
    for (const live of scope.live.values()) {
      if ("edge" in live) {
        for (const item of live.scopes) {
          item.ending ??= { reason: "stopped", detail: "its flow ended" };
          this.over.push(item);
          this.cancelAll(item);
        }
      } else {
        live.cancelled = true;
        this.over.push(live);
      }
    }
    scope.live.clear();
  }
}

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
  const others = old.log.filter(({ visit }) => visit !== id);
  const rest = replay(old.top.flow, old, others);
  const again = rest.visits.get(id);
  if (again && isPending(again)) return rest.log;
  return old.log.slice(0, old.log.findLastIndex(({ visit }) => after.some((earlier) => earlier.id === visit)) + 1);
}
