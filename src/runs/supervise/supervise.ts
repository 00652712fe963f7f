// Takes a team from its start, or from where its log ends, as far as it goes. `tangle supervise` and graphs share it.

import type { SupervisorPlan } from "../../api/supervisor.ts";
import type { TeamState, ToolCall } from "../../api/supervisor-log.ts";
import { TangleError } from "../../base/errors.ts";
import type { Context } from "../../engine/engine.ts";
import { askAgent, briefing, LEAD } from "./lead.ts";
import { askModel } from "./model-call.ts";
import { shortfall } from "./report.ts";
import { isOpen, type Roles } from "./roles.ts";
import { capture, checkOut, removeSandbox, Supervision, sandboxName, type TeamLog } from "./supervision.ts";
import { Team } from "./team.ts";
import { useTool } from "./tools.ts";

export interface TeamOrder {
  /** It names the team's turns and sandboxes, and without `roles` its budget. It has to fit a sandbox's name. */
  id: string;
  /** As it is now: a team with roles may come back with a larger budget. */
  plan: SupervisorPlan;
  log: TeamLog;
  roles?: Roles;
}

type Supervised = { state: TeamState; failure?: TangleError };

const MAX_REFUSED_ANSWERS = 3;

async function converse(run: Supervision, team: Team): Promise<void> {
  async function carryOut(): Promise<string> {
    const cause = `${run.steps.length}.${run.steps.at(-1)?.results.length}`;
    const result = await useTool(run.nextCall as ToolCall, { run, team, cause });
    run.record({ type: "answered", result, eventsSeen: run.eventsSeen });
    return result;
  }

  /** An agent in a role that answers too early is asked again when its workers have stopped, but not for ever. */
  let answersRefused = 0;
  async function carryOutLeftOver(): Promise<void> {
    const submits = run.nextCall?.name === "submit_result";
    const sentBack = run.sentBack.length;
    await carryOut();
    // A continuation has bounds of its own.
    if (!run.roles || !submits || run.ending || run.sentBack.length > sentBack) return;
    if (!team.busy && ++answersRefused > MAX_REFUSED_ANSWERS) {
      const summary = "it left workers' tasks neither finished nor cancelled";
      return run.record({ type: "ended", ending: { status: "stopped", summary } });
    }
    while (team.busy) await team.nextStop();
    // Its next prompt has every worker's message.
    run.eventsSeen = run.events.length;
  }

  const { lead } = run.plan;
  if (!run.ending) await team.resume();
  while (!run.ending) {
    team.throwIfFaulty();
    try {
      if (run.nextCall) await carryOutLeftOver();
      else await (lead ? askModel(run, lead, briefing(run)) : askAgent(run, carryOut));
    } catch (thrown) {
      const { code, advice } = TangleError.from(thrown);
      if (code !== "BUDGET_EXHAUSTED") throw thrown;
      // Their shares are already set aside, so they may as well finish.
      while (team.busy) await team.nextStop();
      run.record({ type: "ended", ending: { status: "budget_exhausted", summary: advice.cause ?? "" } });
    }
  }
}

/** Leaves the result in the plan's sandbox. Only a worker with work that could not be merged keeps its own. */
async function deliver(run: Supervision, team: Team): Promise<void> {
  const context = run.uncancelled;
  for (const worker of run.workers.values()) {
    const { workerId, sandboxId, analysis } = worker;
    if (!sandboxId) continue;
    if (isOpen(worker) && analysis === undefined && !(await team.salvage(worker))) continue;
    if (worker.notes || (worker.mapped && worker.status === "conflict")) continue;
    run.record({ type: "removed", workerId });
    await removeSandbox(context, sandboxId);
  }
  await removeSandbox(context, sandboxName(run, LEAD));
  await checkOut(context, run.plan.sandboxId, run.head.id);
  // One that fell short may go on under higher caps.
  if (!run.roles && run.ending?.status === "completed") context.ledger.close(run.id);
  run.record({ type: "delivered" });
}

/**
 * Once the team has begun, every ending is returned. Its sandboxes go with `context.run`, and `context.signal` stops it.
 * A team with roles that fell short tries again.
 */
export async function supervise(context: Context, { id, plan, log, roles }: TeamOrder): Promise<Supervised> {
  const started = log.entries.find((entry) => entry.type === "started");
  const head = started?.head ?? (await capture(context, plan.sandboxId));
  const run = new Supervision(id, context, { plan, head }, log, roles);
  if (!started) run.record({ type: "started", plan, head });
  const team = new Team(run);
  // Once `tangle supervise` has delivered, the sandbox is the user's to change.
  const ownsSandbox = (): boolean => Boolean(roles) || !run.delivered;
  try {
    const { maxTokens, maxIterations } = run.plan;
    if (!roles) context.ledger.open({ id }, { maxTokens, maxIterations });
    else if (shortfall(id, run)) run.record({ type: "reopened" });
    await converse(run, team).finally(() => team.stopAll());
    if (ownsSandbox()) await deliver(run, team);
    return { state: run, failure: shortfall(id, run, roles) };
  } catch (thrown) {
    // So that the sandbox shows what has been merged. The first error is the one to tell.
    if (ownsSandbox()) await checkOut(run.uncancelled, plan.sandboxId, run.head.id).catch(() => {});
    return { state: run, failure: TangleError.from(context.signal.reason ?? thrown) };
  }
}
