// How a run stands, and what its user can do about it.
import { type ErrorCode, TangleError, type WireError } from "../../contract/errors.ts";
import type { GateNode } from "../../contract/graph/graph.ts";
import type { Ending, RunStatus } from "../../contract/graph/report.ts";
import { shellJoin } from "../../contract/shell.ts";
import type { RunState } from "./state.ts";
import { scopesAround, type Visit } from "./visit.ts";

export interface Verdict {
  status: RunStatus;
  ending?: Ending;
  error?: WireError;
  waiting: (Visit & { node: GateNode })[];
}

/** Its flow goes on, and it has no result yet. */
export const isPending = ({ finished, cancelled, scope }: Visit): boolean =>
  !finished && !cancelled && scopesAround(scope).every(({ ending }) => !ending);

export const resumeCommand = (id: string, ...flags: string[]): string =>
  `tangle graph run ${shellJoin(["--resume", id, ...flags])}`;

function endingError({ id }: RunState, { reason, detail, visit }: Ending): WireError {
  const [code, message, nextStep, fix]: [ErrorCode, string, string, string] =
    reason === "stopped"
      ? ["GRAPH_STOPPED", `The graph stopped at ${visit}`, "See how it got there.", `tangle graph inspect ${id}`]
      : [
          "GRAPH_STUCK",
          `The graph is stuck at ${visit}`,
          "Have the graph patched, and go on.",
          `tangle graph repair ${id}`,
        ];
  return { code, message, cause: detail, nextStep, fix, details: { reason } };
}

function failureOf(state: RunState, visit: Visit, error: WireError): Pick<Verdict, "ending" | "error"> {
  const { id } = state;
  const exhausted = error.code === "BUDGET_EXHAUSTED";
  const isCheck = visit.node.kind === "check";
  const reason = exhausted
    ? "budget-exhausted"
    : isCheck && /^VERIFY_/.test(error.code)
      ? "check-failed"
      : "node-failed";
  const ending: Ending = { reason, detail: TangleError.fromWire(error).summary, visit: visit.id };
  const message = isCheck ? error.message : `${visit.id}: ${error.message}`;
  if (exhausted) {
    const { maxTokens, maxUsd } = state.budget;
    const dollars = maxUsd ? ["--max-spend-usd", String(2 * maxUsd)] : [];
    const raised = (error.details?.raise as string[] | undefined) ?? [
      "--max-tokens",
      String(2 * maxTokens),
      ...dollars,
    ];
    return {
      ending,
      error: { ...error, message, nextStep: "Go on with a higher cap.", fix: resumeCommand(id, ...raised) },
    };
  }
  if (reason === "check-failed")
    return { ending, error: { ...error, nextStep: "See what the run did.", fix: `tangle graph inspect ${id}` } };
  // A turn's own advice is to continue its session, which a run does differently.
  const own = /--session|--timeout/.test(`${error.nextStep} ${error.fix}`) ? [] : [error.nextStep, error.fix];
  const nextStep = [...own, `The run goes on from ${visit.id}.`].filter(Boolean).join("\n");
  return { ending, error: { ...error, message, nextStep, fix: resumeCommand(id) } };
}

function gateError(id: string, { id: gate, question, choices }: GateNode): WireError {
  return {
    code: "GATE_ANSWER_REQUIRED",
    message: `The run waits at gate ${gate}`,
    cause: question,
    nextStep: `Answer with one of: ${choices.join(", ")}.`,
    fix: resumeCommand(id, "--param", `gate.${gate}=${choices[0]}`),
    details: { gate, choices },
  };
}

export const stoppedError = (id: string): WireError => ({
  code: "RUN_STOPPED",
  message: "The run was stopped",
  nextStep: "What finished is kept, and the run can go on.",
  fix: resumeCommand(id),
});

export function verdictOf(state: RunState, live: boolean): Verdict {
  const { id, walk, failures } = state;
  const { ending } = walk.top;
  const pending = [...walk.visits.values()].filter(isPending);
  const waiting = pending.filter((visit): visit is Verdict["waiting"][number] => visit.node.kind === "gate");
  if (ending?.reason === "finished") return { status: "completed", ending, waiting };
  if (live) return { status: waiting.length > 0 && waiting.length === pending.length ? "waiting" : "running", waiting };
  if (ending) return { status: "failed", ending, error: endingError(state, ending), waiting };
  const failed = pending.find((visit) => failures.includes(visit.id));
  if (failed)
    return { status: "failed", ...failureOf(state, failed, state.effortOf(failed.id).error as WireError), waiting };
  const [gate] = waiting;
  if (gate && waiting.length === pending.length) return { status: "waiting", error: gateError(id, gate.node), waiting };
  return { status: "interrupted", error: stoppedError(id), waiting };
}
