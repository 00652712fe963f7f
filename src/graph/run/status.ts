// How a run stands, what its user can do about it, and the report that says so.

import type { Ending, GraphReport, RunStatus, VisitReport, VisitStatus } from "../../api/graph/report.ts";
import { filesToReview } from "../../api/proof.ts";
import { noCost, sumCosts } from "../../api/usage.ts";
import { isCheckFailure, type Verification } from "../../api/verification.ts";
import { TangleError, type WireError } from "../../base/errors.ts";
import { shellJoin, shellQuote } from "../../base/shell.ts";
import { allNodes, type Flow, type GateNode, type GraphBudget } from "../../formats/graph/graph.ts";
import type { GateAnswer, Plan } from "./request.ts";
import type { RunState, VisitWork } from "./state.ts";
import { isPending, outputOf, type Visit } from "./visit.ts";

export interface GraphStatus {
  status: RunStatus;
  ending?: Ending;
  error?: WireError;
  waiting: (Visit & { node: GateNode })[];
}

export const resumeCommand = ({ id, plan }: RunState, ...flags: string[]): string =>
  `tangle graph run ${shellJoin([...(plan.cloud ? ["--cloud"] : []), "--resume", id, ...flags])}`;

function endingError({ id }: RunState, { reason, detail, visit }: Ending): WireError {
  const why = { cause: detail, details: { reason } };
  if (reason === "stopped") {
    const advice = { nextStep: "See how it got there.", fix: `tangle graph inspect ${id}` };
    return { code: "GRAPH_STOPPED", message: `The graph stopped at ${visit}`, ...why, ...advice };
  }
  const advice = { nextStep: "Have the graph patched, and go on.", fix: `tangle graph repair ${id}` };
  return { code: "GRAPH_STUCK", message: `The graph is stuck at ${visit}`, ...why, ...advice };
}

const RAISES = {
  maxTokens: { flag: "--max-tokens", first: 1_000_000 },
  maxUsd: { flag: "--max-spend-usd", first: 1 },
  maxIterations: { flag: "--max-iterations", first: 10 },
  deadlineMs: { flag: "--deadline", first: 600_000 },
};

/** The flags that double those of these caps that are set. One of 0 gets a first value. */
export const raising = (budget: GraphBudget, ...caps: (keyof GraphBudget)[]): string[] =>
  caps.flatMap((cap) => {
    const { flag, first } = RAISES[cap];
    return budget[cap] === undefined ? [] : [flag, String(2 * budget[cap] || first)];
  });

function adviceFor(state: RunState, visit: Visit, error: WireError): Pick<WireError, "nextStep" | "fix"> {
  const { id, budget } = state;
  const { code, details } = error;
  const inspect = `tangle graph inspect ${id}`;
  if (code === "BUDGET_EXHAUSTED") {
    if (details?.item)
      return { nextStep: "Raise the map's itemBudget in the graph, and start a new run.", fix: inspect };
    const raised = (details?.raise as unknown[] | undefined) ?? raising(budget, "maxTokens", "maxUsd");
    return { nextStep: "Go on with a higher cap.", fix: resumeCommand(state, ...raised.map(String)) };
  }
  if (code === "MERGE_CONFLICT") return { nextStep: error.nextStep, fix: `tangle graph diff ${id}` };
  if (details?.missing) return { nextStep: "The check found nothing to read.", fix: `tangle graph repair ${id}` };
  if (isCheckFailure(code)) return { nextStep: "See what the run did.", fix: inspect };
  // A turn's own advice is to continue its session, which a run does differently.
  const own = /--session|--timeout/.test(`${error.nextStep} ${error.fix}`) ? [] : [error.nextStep, error.fix];
  const longer = code === "TIMEOUT" && "If it needs longer, give the node a timeoutMs and start a new run.";
  const nextStep = [...own, longer, `This run goes on from ${visit.id}.`].filter(Boolean).join("\n");
  return { nextStep, fix: resumeCommand(state) };
}

function failureOf(state: RunState, visit: Visit): Pick<GraphStatus, "ending" | "error"> {
  const { error: found, changesId } = state.workOn(visit.id);
  const error = found as WireError;
  const { summary } = TangleError.fromWire(error);
  let ending: Ending = { reason: isCheckFailure(error.code) ? "check-failed" : "node-failed", detail: summary };
  if (error.details?.match) ending = { ...ending, detail: error.cause ?? summary };
  else if (ending.reason === "check-failed") ending = { ...ending, detail: error.message.replace(/^The check /, "") };
  if (error.code === "BUDGET_EXHAUSTED") ending = { reason: "budget-exhausted", detail: error.cause ?? summary };
  const message = visit.node.kind === "check" ? error.message : `${visit.id}: ${error.message}`;
  const { nextStep, fix } = adviceFor(state, visit, error);
  const leftFiles = changesId !== undefined && changesId !== state.inputOf(visit);
  const diff = `tangle graph diff ${state.id} --at ${shellQuote(visit.id)}`;
  const files = leftFiles ? `For the files that it left: ${diff}\n` : "";
  return { ending: { ...ending, visit: visit.id }, error: { ...error, message, nextStep: files + nextStep, fix } };
}

/** Several items of a map can wait at one gate, so there an answer names the visit. */
export const gateName = ({ id, node, scope }: Visit): string => (scope.item ? id : node.id);

function gateError(state: RunState, visit: GraphStatus["waiting"][number]): WireError {
  const [gate, { question, choices }] = [gateName(visit), visit.node];
  return {
    code: "GATE_ANSWER_REQUIRED",
    message: `The run waits at gate ${gate}`,
    cause: question,
    nextStep: `Answer with one of: ${choices.join(", ")}.`,
    fix: resumeCommand(state, "--param", `gate.${gate}=${choices[0]}`),
    details: { gate, choices },
  };
}

export const stoppedError = (state: RunState): WireError => ({
  code: "RUN_STOPPED",
  message: "The run was stopped",
  nextStep: "What finished is kept, and the run can go on.",
  fix: resumeCommand(state),
});

/** For what broke outside any node. */
export function resumableError(state: RunState, fault: TangleError): WireError {
  const { nextStep, fix } = stoppedError(state);
  return { ...fault.toWire(), nextStep, fix, details: { runId: state.id } };
}

/** `live` says that it is going on. With `cutShort`, it stopped early, so it is interrupted even if a gate waits. */
export function runStatusOf(state: RunState, live: boolean, cutShort = state.stoppedAs !== "waiting"): GraphStatus {
  const { walk, failures } = state;
  const { ending } = walk.top;
  const pending = [...walk.visits.values()].filter(isPending);
  const waiting = pending.filter((visit): visit is GraphStatus["waiting"][number] => visit.node.kind === "gate");
  if (ending?.reason === "finished") return { status: "completed", ending, waiting };
  if (live) return { status: waiting.length > 0 && waiting.length === pending.length ? "waiting" : "running", waiting };
  if (ending) return { status: "failed", ending, error: endingError(state, ending), waiting };
  const failed = pending.find((visit) => failures.includes(visit.id));
  if (failed) return { status: "failed", ...failureOf(state, failed), waiting };
  const [gate] = waiting;
  if (gate && !cutShort) return { status: "waiting", error: gateError(state, gate), waiting };
  return { status: "interrupted", error: stoppedError(state), waiting };
}

export function checkAnswers(graph: Flow, answers: GateAnswer[]): void {
  const gates = allNodes(graph).filter((node) => node.kind === "gate");
  for (const { gate, choice } of answers) {
    const nodeId = gate.replace(/^.*\/|#\d+$/g, "");
    const choices = gates.flatMap((node) => (node.id === nodeId ? node.choices : []));
    if (choices.includes(choice)) continue;
    const [message, offered] =
      choices.length > 0
        ? [`"${choice}" is no choice of gate ${gate}`, choices]
        : [`The graph has no gate ${gate}`, gates.map(({ id }) => id)];
    throw new TangleError("GATE_CHOICE_INVALID", message, { cause: `it has ${offered.join(", ") || "none"}` });
  }
}

/** An answer must not go to whichever of a map's items happens to be first. */
export function refuseAmbiguous(state: RunState, answers: GateAnswer[]): void {
  const { waiting } = runStatusOf(state, false);
  for (const { gate, choice } of answers) {
    const visits = waiting.filter(({ node }) => node.id === gate).map(({ id }) => id);
    if (visits.length < 2) continue;
    throw new TangleError("GATE_CHOICE_INVALID", `${visits.length} visits wait at gate ${gate}`, {
      cause: visits.slice(0, 10).join(", "),
      nextStep: "Name the one to answer.",
      fix: resumeCommand(state, "--param", `gate.${visits[0]}=${choice}`),
    });
  }
}

/** What to know before applying a run's files. */
export function applyWarnings(status: RunStatus, verification?: Verification): string[] {
  const touched = filesToReview(verification);
  const warnings: string[] = [];
  if (status !== "completed")
    warnings.push(`These files have not passed the graph's check: the run's status is ${status}`);
  if (touched.length > 0) warnings.push(`The run changed protected files: ${touched.join(", ")}`);
  return warnings;
}

export const nameOf = ({ graph, source }: Plan): string => graph.name ?? source.name;

function visitStatusOf(visit: Visit, work: VisitWork, live: boolean): VisitStatus {
  if (visit.finished) return "finished";
  if (work.error) return "failed";
  if (live && (work.openSince !== undefined || work.limitedUntil)) return "running";
  if (!isPending(visit)) return "cancelled";
  if (visit.node.kind === "gate") return "waiting";
  return work.attempts > 0 ? "interrupted" : "pending";
}

export function reportVisit(state: RunState, visit: Visit, live: boolean): VisitReport {
  const { id, node, scope, task, after, route, finished } = visit;
  const work = state.workOn(id);
  const { attempts, startedAt, openSince, seat, usage, costUsd, error, transcript, merged, limitedUntil } = work;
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
    ...{ task, result: finished?.result, error, route, transcript, reused: work.reused },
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
