// A team while it is at work: its state, its log, and its members' sandboxes and turns.

import type { Changes } from "../../api/changes.ts";
import type { PromptResult } from "../../api/prompt.ts";
import { type PromptOutcome, type PromptUpdate, withFailure } from "../../api/prompt-fold.ts";
import type { Backend } from "../../api/sandbox.ts";
import type { SupervisorPlan } from "../../api/supervisor.ts";
import { type TeamEntry, TeamState, type Worker } from "../../api/supervisor-log.ts";
import { type Cost, usageOf } from "../../api/usage.ts";
import { newId } from "../../base/ids.ts";
import { checkNotice } from "../../engine/checks/prompts.ts";
import type { Context, RunTools } from "../../engine/engine.ts";
import { captureSandbox, deleteSandbox, restoreChanges } from "../../engine/sandboxes/operations.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import { findChanges } from "../../engine/store/changes.ts";
import type { SandboxRecord } from "../../engine/store/store.ts";
import { runTurn, type TurnOrder } from "../turn.ts";
import { itemBudgetId } from "./maps.ts";
import { type Roles, roleOf } from "./roles.ts";

/** Where a team's entries are kept: in the log of its own run, or in that of a graph's. */
export interface TeamLog {
  /** Those of earlier attempts. */
  entries: TeamEntry[];
  /** `state` has the entry already. */
  append(entry: TeamEntry, state: TeamState): void;
}

/** A team's state while it is at work, with what it needs to add to it. */
export class Supervision extends TeamState {
  /** A worker was refused with nothing left to refund. Not logged. */
  starved = false;

  constructor(
    readonly id: string,
    readonly context: Context,
    { plan, head }: Pick<TeamState, "plan" | "head">,
    private readonly log: TeamLog,
    readonly roles?: Roles,
  ) {
    super(plan, head);
    for (const entry of log.entries) this.apply(entry);
  }

  /** For steps that save work, which go on when the run is cancelled. */
  get uncancelled(): Context {
    return { ...this.context, signal: this.context.work.signal };
  }

  record(entry: TeamEntry): void {
    this.apply(entry);
    this.log.append(entry, this);
  }
}

export const sandboxName = ({ id }: Supervision, member: string): string => `${id}-${member}`;

/** Asking again gives the same one, so a kill leaves no second. It starts on its first use. */
export function sandboxFor(run: Supervision, member: string): SandboxRecord {
  const { context, plan } = run;
  const { sandboxes } = context.store;
  const name = sandboxName(run, member);
  const { template, source } = findSandbox(context, plan.sandboxId);
  const fresh = { id: newId("sbx"), name, createdAt: new Date().toISOString(), template, source };
  return sandboxes.latest("name", name) ?? sandboxes.put({ ...fresh, runId: context.run?.id });
}

export const capture = async (context: Context, sandboxId: string): Promise<Changes> =>
  captureSandbox(context, findSandbox(context, sandboxId));

export async function checkOut(context: Context, sandboxId: string, changesId: string): Promise<void> {
  await restoreChanges(context, findSandbox(context, sandboxId), findChanges(context, changesId));
}

export async function removeSandbox(context: Context, idOrName: string): Promise<void> {
  const { sandboxes } = context.store;
  const sandbox = sandboxes.get(idOrName) ?? sandboxes.latest("name", idOrName);
  if (sandbox) await deleteSandbox(context, sandbox, "its sandbox was deleted");
}

export interface MemberOutcome extends PromptOutcome {
  /** The seat was at fault, and the turn is to start again. */
  retries?: boolean;
}

export const costOf = ({ usage = usageOf(), costUsd }: PromptResult): Cost => ({ usage, costUsd });

export const backendOf = ({ harness, model }: Pick<SupervisorPlan, "harness" | "model">): Backend => ({
  type: harness,
  model: model ? { model } : undefined,
});

/** One turn on the plan's agent, or on a seat of the member's role. With no `worker`, it is the supervisor's. */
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
  if (!role) {
    const notice =
      worker && run.plan.verify && checkNotice(run.plan.verify, "Once all the workers' changes are merged");
    return take({ ...order, text: [order.text, notice].filter(Boolean).join("\n\n"), backend: backendOf(run.plan) });
  }

  const before = (worker ?? run).seat;
  const seat = await role.takeSeat(before, signal);
  const hasMoved = seat.label !== before;
  if (hasMoved) run.record({ type: "seated", workerId: worker?.workerId, seat: seat.label });
  // A conversation cannot move between seats, so a new one is told what went before.
  const earlier = hasMoved && worker ? worker.turns.filter(({ cause }) => cause).map(({ text }) => text) : [];
  const { result, failure } = await take({
    ...order,
    ...seat.terms,
    text: [...new Set([...earlier, order.text, role.instructions])].filter(Boolean).join("\n\n"),
    sessionId: `${order.sessionId}-${Bun.SHA256.hash(seat.label, "hex").slice(0, 8)}`,
    budgetId: itemBudgetId(run, worker?.mapped) ?? run.roles?.budgetId,
    timeoutMs: role.timeoutMs ?? order.timeoutMs,
  });
  if (!failure) return { result };
  // Once the run has ended, there is nothing left to try again.
  return { ...withFailure(result, failure), retries: !run.ending && (await seat.recover(failure)) };
}
