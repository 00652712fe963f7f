// One turn of a worker or a supervising agent: on the plan's agent, or on a seat of its role.

import type { PromptResult } from "../../api/prompt.ts";
import { type PromptOutcome, type PromptUpdate, withFailure } from "../../api/prompt-fold.ts";
import type { Backend } from "../../api/sandbox.ts";
import type { SupervisorPlan } from "../../api/supervisor.ts";
import type { Worker } from "../../api/supervisor-log.ts";
import { type Cost, usageOf } from "../../api/usage.ts";
import type { RunTools } from "../../engine/engine.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import { runTurn, type TurnOrder } from "../turn.ts";
import { roleOf } from "./roles.ts";
import type { Supervision } from "./supervision.ts";

export interface MemberOutcome extends PromptOutcome {
  /** The seat was at fault, and the turn is to start again. */
  retries?: boolean;
}

export const costOf = ({ usage = usageOf(), costUsd }: PromptResult): Cost => ({ usage, costUsd });

export const backendOf = ({ harness, model }: Pick<SupervisorPlan, "harness" | "model">): Backend => ({
  type: harness,
  model: model ? { model } : undefined,
});

/** With no `worker`, it is the supervisor's turn. */
export async function runMemberTurn(
  run: Supervision,
  { worker, sandboxId, signal, tools }: { worker?: Worker; sandboxId: string; signal: AbortSignal; tools?: RunTools },
  order: TurnOrder,
  onUpdate?: (update: PromptUpdate) => void,
): Promise<MemberOutcome> {
  const context = { ...run.context, signal, tools };
  const take = (turn: TurnOrder): Promise<PromptOutcome> =>
    runTurn(context, findSandbox(context, sandboxId), turn, { onUpdate });
  const role = roleOf(run, worker);
  if (!role) return take({ ...order, backend: backendOf(run.plan) });

  const before = (worker ?? run).seat;
  const seat = await role.takeSeat(before, signal);
  const hasMoved = seat.label !== before;
  if (hasMoved) run.record({ type: "seated", workerId: worker?.workerId, seat: seat.label });
  // A conversation cannot move between seats, so a new one is told what went before.
  const earlier = hasMoved && worker ? worker.turns.filter(({ cause }) => cause).map(({ text }) => text) : [];
  const { result, failure: reported } = await take({
    ...order,
    ...seat.terms,
    text: [...new Set([...earlier, order.text, role.instructions])].filter(Boolean).join("\n\n"),
    sessionId: `${order.sessionId}-${Bun.SHA256.hash(seat.label, "hex").slice(0, 8)}`,
    budgetId: run.roles?.budgetId,
    timeoutMs: role.timeoutMs ?? order.timeoutMs,
  });
  const failure = reported ?? seat.failureIn(result.response ?? "");
  if (!failure) return { result };
  // Once the run has ended, there is nothing left to try again.
  return { ...withFailure(result, failure), retries: !run.ending && (await seat.recover(failure)) };
}
