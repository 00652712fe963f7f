// What the supervisor is told, and its turns when it is an agent that gets the tools over MCP: on a login, or in a role.
import type { ToolCall } from "../../api/supervisor-log.ts";
import { noCost } from "../../api/usage.ts";
import { TangleError } from "../../base/errors.ts";
import { LIMITS } from "../../base/names.ts";
import type { RunTools } from "../../engine/engine.ts";
import { describeRoles, NO_CAP } from "./roles.ts";
import { checkOut, costOf, runMemberTurn, type Supervision, sandboxFor } from "./supervision.ts";
import { describeWorker, toolSpecs } from "./tools.ts";

export function briefing({ plan, roles, raised }: Supervision): string {
  const { maxTokens, maxIterations, maxWorkers, verify } = plan;
  const caps = [
    maxTokens < NO_CAP && `${maxTokens} tokens`,
    maxIterations < NO_CAP && `${maxIterations} ${roles ? "tasks" : "model calls"}`,
  ];
  const lines = [
    "You supervise coding agents that work on copies of the user's repository. Change no files yourself.",
    "Split the task into as few independent parts as it needs, spawn a worker for each, await them, then submit_result.",
    "A finished worker's changes are merged for you, and it is asked to resolve its own conflicts.",
    `You and the workers share ${caps.filter(Boolean).join(" and ") || "one budget"}, so wait with await_event and do not poll.`,
    raised &&
      "The user has raised the budget, so go on even if it ran out before. The unfinished work of a worker that is gone has been merged: cancel it, and spawn another for what is left.",
    maxWorkers && `At most ${maxWorkers} workers run at once.`,
    verify && `The result must pass: ${verify.command}`,
    roles && describeRoles(roles),
  ];
  return lines.filter(Boolean).join("\n");
}

export const LEAD = "lead";

/** Each turn is told everything, since the one before may have been cut at any point. */
function promptFor(run: Supervision): string {
  const { plan, workers, steps } = run;
  const last = steps.at(-1);
  const refused = last?.calls[0]?.name === "submit_result" && `Your last result was not taken: ${last.results[0]}`;
  const shown = [...workers.values()].filter(({ mapped }) => mapped?.index === undefined);
  const team = shown.length > 0 && `Workers so far: ${JSON.stringify(shown.map((one) => describeWorker(run, one)))}`;
  return [briefing(run), `Task: ${plan.task}`, team, refused].filter(Boolean).join("\n\n");
}

/** One turn of the agent. `carryOut` answers the call that was recorded last. */
export async function askAgent(run: Supervision, carryOut: () => Promise<string>): Promise<void> {
  const { context, plan, roles } = run;
  const requireIteration = (): void => {
    if (roles || run.steps.length + run.leadTurns < plan.maxIterations) return;
    throw new TangleError("BUDGET_EXHAUSTED", "The budget ran out", { cause: "the supervisor used every iteration" });
  };
  requireIteration();
  const { id } = sandboxFor(run, LEAD);
  let shown: string | undefined;
  async function showMergedWork(): Promise<void> {
    const { head } = run;
    if (roles && head.commits > 0 && head.id !== shown) await checkOut(context, id, head.id);
    shown = head.id;
  }
  async function answer(call: ToolCall): Promise<string> {
    if (run.ending) return "The run has ended.";
    requireIteration();
    run.record({ type: "asked", cost: noCost(), reply: { text: "", calls: [call] } });
    const result = await carryOut();
    await showMergedWork();
    return result;
  }

  await showMergedWork();
  const broken = new AbortController();
  const signal = AbortSignal.any([broken.signal, context.signal]);
  const turn = { text: promptFor(run), sessionId: LEAD, executionId: `${run.id}.lead.${run.leadTurns}` };
  const order = { ...turn, budgetId: run.id, timeoutMs: LIMITS.timeoutMs };
  let answers = Promise.resolve("");
  const tools: RunTools = {
    specs: toolSpecs(roles),
    call(name, input) {
      answers = answers
        .then(() => answer({ id: crypto.randomUUID(), name, input }))
        .catch((thrown) => {
          broken.abort(thrown);
          return "The run has ended.";
        });
      return answers;
    },
  };
  const { result, failure, retries } = await runMemberTurn(run, { sandboxId: id, signal, tools }, order);
  await answers;
  // In a role, an answer that ends the turn counts as submitted.
  const submission = { id: turn.executionId, name: "submit_result", input: { summary: result.response ?? "" } };
  const closing = roles && !failure && !run.ending && { reply: { text: "", calls: [submission] }, endsTurn: true };
  run.record({ type: "asked", cost: costOf(result), ...closing });
  if (run.ending) return;
  signal.throwIfAborted();
  // A turn that was cancelled from outside the run is followed by another.
  if (failure && !retries && failure.code !== "CANCELLED") throw failure;
}
