import type { GraphReport, VisitReport, VisitStatus } from "../../api/graph/report.ts";
import { noCost, sumCosts } from "../../api/usage.ts";
import type { Plan } from "./request.ts";
import type { RunState, VisitWork } from "./state.ts";
import { gateName, runStatusOf } from "./status.ts";
import { isPending, outputOf, type Visit } from "./visit.ts";

export const nameOf = ({ graph, source }: Plan): string => graph.name ?? source.name;

function visitStatusOf(
  visit: Visit,
  { error, attempts, openSince, limitedUntil }: VisitWork,
  live: boolean,
): VisitStatus {
  if (visit.finished) return "finished";
  if (error) return "failed";
  if (live && (openSince !== undefined || limitedUntil)) return "running";
  if (!isPending(visit)) return "cancelled";
  if (visit.node.kind === "gate") return "waiting";
  return attempts > 0 ? "interrupted" : "pending";
}

export function reportVisit(state: RunState, visit: Visit, live: boolean): VisitReport {
  const { id, node, scope, task, after, route, finished } = visit;
  const work = state.workOn(id);
  const { attempts, startedAt, openSince, seat, usage, costUsd, error, transcript, merged, reused } = work;
  const { limitedUntil } = work;
  const isOpen = openSince !== undefined;
  return {
    ...{ id, node: node.id, item: scope.id || undefined, kind: node.kind, status: visitStatusOf(visit, work, live) },
    after: after.map((earlier) => earlier.id),
    attempts,
    startedAt: startedAt ? new Date(startedAt).toISOString() : undefined,
    durationMs: work.durationMs + (live && isOpen ? Date.now() - openSince : 0),
    // What an open attempt has spent is in the budget, and comes here when it ends.
    ...{ seat, usage, costUsd: isOpen && node.kind === "agent" ? null : costUsd },
    waitingUntil: live && Date.parse(limitedUntil ?? "") > Date.now() ? limitedUntil : undefined,
    ...{ task, result: finished?.result, error, route, transcript, reused },
    fromChangesId: state.inputOf(visit),
    changesId: finished?.changesId ?? work.changesId,
    conflicts: merged?.conflicts.length ? merged.conflicts : undefined,
  };
}

/** The files where the run stands: those that it ended on, or that the failed node or the waiting gate was given. */
export function headOf(state: RunState): string {
  const { log, visits, top } = state.walk;
  const { ending, waiting } = runStatusOf(state, false);
  const at = visits.get(ending?.visit ?? "") ?? waiting[0];
  const given = at && (at.finished?.changesId ?? state.inputOf(at));
  const last = log.findLast(({ type, visit }) => type === "finished" && visits.get(visit)?.scope === top);
  return given ?? last?.changesId ?? state.baseId;
}

/** All of the report that the log tells. `live` says that the run is going on. */
export function reportRun(state: RunState, live: boolean): Omit<GraphReport, "createdAt"> {
  const { walk, plan, workByVisit } = state;
  const { status, ending, error, waiting } = runStatusOf(state, live);
  const visits = [...walk.visits.values()].map((visit) => reportVisit(state, visit, live));
  const dropped = [...workByVisit].flatMap(([id, work]) => (walk.visits.has(id) ? [] : work));
  const check = visits.findLast(({ kind, item }) => kind === "check" && !item);
  const outcomes: Partial<Record<typeof status, GraphReport["outcome"]>> = { completed: "winner", failed: "no-winner" };
  return {
    ...{ runId: state.id, name: nameOf(plan), status, outcome: outcomes[status], ending, error },
    durationMs: state.activeMs(live ? Date.now() : undefined),
    ...[...visits, ...dropped].reduce(sumCosts, noCost()),
    output: outputOf(walk.top),
    visits,
    traversals: walk.top.traversals,
    waitingAt: waiting.map((visit) => ({
      gate: gateName(visit),
      question: visit.node.question,
      choices: visit.node.choices,
    })),
    verification: check && workByVisit.get(check.id)?.verification,
    rewoundFrom: plan.rewoundFrom,
    graph: { ...plan.graph, budget: state.budget },
  };
}
