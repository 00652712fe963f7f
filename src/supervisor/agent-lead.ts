// An agent on the user's login as the supervisor. It has the same tools, over MCP.
import type { Client } from "../client/client.ts";
import { runPrompt } from "../client/prompt.ts";
import { answerToolRequest, forkSandbox } from "../client/runs.ts";
import { TangleError } from "../contract/errors.ts";
import { LIMITS } from "../contract/names.ts";
import { briefing } from "./lead.ts";
import { noCost, type Run, type ToolCall } from "./state.ts";
import { backendFor, costOf } from "./team.ts";
import { describeWorker, TOOL_SPECS } from "./tools.ts";

export const leadSandboxName = ({ id }: Run): string => `${id}-lead`;

/** Each turn is told everything, since the one before may have been cut at any point. */
function promptFor({ plan, workers }: Run): string {
  const team = workers.size > 0 && `Workers so far: ${JSON.stringify([...workers.values()].map(describeWorker))}`;
  return [briefing(plan), `Task: ${plan.task}`, team].filter(Boolean).join("\n\n");
}

/** One turn of the agent. `carryOut` answers the call that was recorded last. */
export async function askAgent(client: Client, run: Run, carryOut: () => Promise<string>): Promise<void> {
  const { plan } = run;
  const requireIteration = (): void => {
    if (run.steps.length + run.leadTurns < plan.maxIterations) return;
    throw new TangleError("BUDGET_EXHAUSTED", "The budget ran out", { cause: "the supervisor used every iteration" });
  };
  async function answer(call: ToolCall): Promise<void> {
    // A replayed turn repeats its requests.
    if (run.steps.some(({ calls }) => calls[0]?.id === call.id)) return;
    let result = "The run has ended.";
    if (!run.ending) {
      requireIteration();
      await run.record({ type: "asked", cost: noCost(), reply: { text: "", calls: [call] } });
      result = await carryOut();
    }
    await answerToolRequest(client, call.id, result);
  }

  requireIteration();
  const { id } = await forkSandbox(client, plan.sandboxId, leadSandboxName(run));
  const broken = new AbortController();
  const signal = AbortSignal.any([broken.signal, client.signal ?? broken.signal]);
  const turn = { text: promptFor(run), sessionId: "lead", executionId: `${run.id}.lead.${run.leadTurns}` };
  const terms = { backend: backendFor(plan), budgetId: run.id, clientTools: TOOL_SPECS, timeoutMs: LIMITS.timeoutMs };
  let answers = Promise.resolve();
  const { result, failure } = await runPrompt({ ...client, signal }, id, { ...turn, ...terms }, ({ event, data }) => {
    if (event === "tool.requested") answers = answers.then(() => answer(data)).catch((thrown) => broken.abort(thrown));
  });
  await answers;
  await run.record({ type: "asked", cost: costOf(result) });
  if (run.ending) return;
  signal.throwIfAborted();
  // A turn that a killed process left is replayed as cancelled, and another follows it.
  if (failure && failure.code !== "CANCELLED") throw failure;
}
