// Asking the supervisor's model what to do next.

import type { SelectedModel } from "../../api/supervisor.ts";
import { callModel } from "../../engine/runs/model-call.ts";
import { DIALECTS } from "./dialects.ts";
import { describeRoles } from "./roles.ts";
import type { Supervision } from "./supervision.ts";

export const briefing = ({
  plan: { maxTokens, maxIterations, maxWorkers, verify },
  roles,
  raised,
}: Supervision): string =>
  [
    "You supervise coding agents that work on copies of the user's repository. Change no files yourself.",
    "Split the task into as few independent parts as it needs, spawn a worker for each, await them, then submit_result.",
    "A finished worker's changes are merged for you, and it is asked to resolve its own conflicts.",
    `You and the workers share ${maxTokens} tokens and ${maxIterations} ${roles ? "tasks" : "model calls"}, so wait with await_event and do not poll.`,
    raised &&
      "The user has raised the budget, so go on even if it ran out before. The unfinished work of a worker that is gone has been merged: cancel it, and spawn another for what is left.",
    maxWorkers && `At most ${maxWorkers} workers run at once.`,
    verify && `The result must pass: ${verify.command}`,
    roles && describeRoles(roles),
  ]
    .filter(Boolean)
    .join("\n");

/** Records the supervisor's next reply. */
export async function askModel(run: Supervision, { provider, model, api }: SelectedModel): Promise<void> {
  const { plan } = run;
  const request = { model, ...DIALECTS[api].request(briefing(run), plan.task, run.steps) };
  const { body, ...cost } = await callModel(run.context, { provider, budgetId: run.id, request });
  run.record({ type: "asked", cost, reply: DIALECTS[api].reply(body) });
}
