// What a team's state says of how it ended and what it hands back. No I/O.

import { receiptOf } from "../../api/proof.ts";
import type { LogEntry } from "../../api/run.ts";
import type { SupervisorReport, WorkerReport } from "../../api/supervisor.ts";
import type { SuperviseEvent, TeamEntry, TeamState } from "../../api/supervisor-log.ts";
import { sumCosts } from "../../api/usage.ts";
import type { Author } from "../../api/verification.ts";
import { TangleError } from "../../base/errors.ts";
import type { RunRecord } from "../../engine/store/runs.ts";
import { keptSandboxNotes } from "../kept-sandbox.ts";
import { checkOutcome, type NewResult } from "../records.ts";
import type { Roles } from "./roles.ts";

export const entriesIn = (history: Iterable<LogEntry<SuperviseEvent>>): TeamEntry[] =>
  [...history].flatMap((entry) => (entry.event === "team" ? [entry.data] : []));

/** Why a team that has ended has no result. One with roles is part of a graph, which gives advice of its own. */
export function shortfall(
  id: string,
  { ending, workers, checked, plan }: TeamState,
  roles?: Roles,
): TangleError | undefined {
  if (!ending || ending.status === "completed") return undefined;
  const kept = { nextStep: "The work so far is kept.", fix: `tangle sandbox diff ${plan.sandboxId}` };
  const advice = { cause: ending.summary || undefined, ...(!roles && kept) };
  const name = roles?.lead.name ?? "The supervisor";
  if (ending.status === "unfit") return new TangleError("OUTPUT_INVALID", `${name}'s result does not fit`, advice);
  const ranOut = ending.starved || [...workers.values()].some(({ status }) => status === "budget_exhausted");
  if (ending.status === "budget_exhausted" || ranOut) {
    const goOn = {
      nextStep: `The work so far is kept: see it with \`${kept.fix}\`, or go on under higher caps.`,
      fix: `tangle supervise --resume ${id} --max-tokens ${plan.maxTokens * 2} --max-iterations ${plan.maxIterations * 2}`,
    };
    return new TangleError("BUDGET_EXHAUSTED", "The budget ran out", { ...advice, ...(!roles && goOn) });
  }
  return checked?.verification.passed === false
    ? new TangleError(
        checked.verification.failure?.code ?? "VERIFY_FAILED",
        "The supervisor stopped with the check failing",
        advice,
      )
    : new TangleError("AGENT_FAILED", `${name} stopped without a result`, advice);
}

const leftOutNotes = ({ workers }: TeamState): string[] =>
  [...workers.values()].flatMap(({ sandboxId, notes }) => (sandboxId ? keptSandboxNotes(sandboxId, notes) : []));

export function resultOf(state: TeamState, author: Author): NewResult {
  const { plan, head, verification } = state;
  const checked = checkOutcome({ verification, receipt: receiptOf(verification, author) }, leftOutNotes(state));
  return { name: "result", sandboxId: plan.sandboxId, changes: head, ...checked };
}

/** The summary that was submitted, and what each member did and spent. */
export function workOf(
  state: TeamState,
): Pick<SupervisorReport, "summary" | "usage" | "costUsd" | "supervisor" | "workers"> {
  const workers: WorkerReport[] = [...state.workers.values()].map(
    ({ turns, activity, seat, analysis, mapped, ...rest }) => rest,
  );
  return { summary: state.ending?.summary, ...workers.reduce(sumCosts, state.cost), supervisor: state.cost, workers };
}

function statusOf({ status, error }: RunRecord, { ending }: TeamState): SupervisorReport["status"] {
  if (error?.code === "BUDGET_EXHAUSTED") return "budget_exhausted";
  if (error?.code === "CANCELLED") return "cancelled";
  if (status === "failed" && ending?.status === "stopped") return "stopped";
  return status === "waiting" ? "interrupted" : status;
}

export const reportOf = (record: RunRecord, state: TeamState): SupervisorReport => ({
  runId: record.id,
  status: statusOf(record, state),
  sandboxId: state.plan.sandboxId,
  changes: { ...state.head, notes: leftOutNotes(state) },
  verification: state.verification,
  ...workOf(state),
});
