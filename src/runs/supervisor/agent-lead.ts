// An agent as the supervisor, on the user's login or in a role. It has the same tools, over MCP.

import { TangleError } from "../../base/errors.ts";
import { LIMITS } from "../../base/names.ts";
import type { Client } from "../../client/client.ts";
import { answerToolRequest, checkoutChanges, forkSandbox } from "../../client/driving.ts";
import { briefing } from "./lead.ts";
import { promptAs } from "./seated-turn.ts";
import { noCost, type Run, type ToolCall } from "./state.ts";
import { costOf } from "./team.ts";
import { describeWorker, toolSpecs } from "./tools.ts";

export const leadSandboxName = ({ id }: Run): string => `${id}-lead`;

/** Each turn is told everything, since the one before may have been cut at any point. */
function promptFor(run: Run): string {
  const { plan, workers, steps } = run;
  const last = steps.at(-1);
  const refused = last?.calls[0]?.name === "submit_result" && `Your last result was not taken: ${last.results[0]}`;
  const team = workers.size > 0 && `Workers so far: ${JSON.stringify([...workers.values()].map(describeWorker))}`;
  return [briefing(run), `Task: ${plan.task}`, team, refused].filter(Boolean).join("\n\n");
}

/** One turn of the agent. `carryOut` answers the call that was recorded last. */
export async function askAgent(client: Client, run: Run, carryOut: () => Promise<string>): Promise<void> {
  const { plan, cast } = run;
  const requireIteration = (): void => {
    if (cast || run.steps.length + run.leadTurns < plan.maxIterations) return;
    throw new TangleError("BUDGET_EXHAUSTED", "The budget ran out", { cause: "the supervisor used every iteration" });
  };
  let shown: string | undefined;
  async function showMergedWork(): Promise<void> {
    const { head } = run;
    if (cast && head.commits > 0 && head.id !== shown) await checkoutChanges(client, id, head.id);
    shown = head.id;
  }
  async function answer(call: ToolCall): Promise<void> {
    // A replayed turn repeats its requests.
    if (run.steps.some(({ calls }) => calls[0]?.id === call.id)) return;
    let result = "The run has ended.";
    if (!run.ending) {
      requireIteration();
      await run.record({ type: "asked", cost: noCost(), reply: { text: "", calls: [call] } });
      result = await carryOut();
      await showMergedWork();
    }
    await answerToolRequest(client, call.id, result);
  }

  requireIteration();
  const { id } = await forkSandbox(client, plan.sandboxId, leadSandboxName(run));
  await showMergedWork();
  const broken = new AbortController();
  const signal = AbortSignal.any([broken.signal, client.signal ?? broken.signal]);
  const turn = { text: promptFor(run), sessionId: "lead", executionId: `${run.id}.lead.${run.leadTurns}` };
  const terms = { budgetId: run.id, clientTools: toolSpecs(cast), timeoutMs: LIMITS.timeoutMs };
  let answers = Promise.resolve();
  const { result, failure, retries } = await promptAs(
    { ...client, signal },
    run,
    { sandboxId: id },
    { ...turn, ...terms },
    ({ event, data }) => {
      if (event === "tool.requested")
        answers = answers.then(() => answer(data)).catch((thrown) => broken.abort(thrown));
    },
  );
  await answers;
  // In a role, an answer that ends the turn counts as submitted.
  const submission = { id: turn.executionId, name: "submit_result", input: { summary: result.response ?? "" } };
  const closing = cast && !failure && !run.ending && { reply: { text: "", calls: [submission] }, endsTurn: true };
  await run.record({ type: "asked", cost: costOf(result), ...closing });
  if (run.ending) return;
  signal.throwIfAborted();
  // A turn that a killed process left is replayed as cancelled, and another follows it.
  if (failure && !retries && failure.code !== "CANCELLED") throw failure;
}
