// Asking the supervisor what to do next: a model through the engine, or an agent on the user's login.
import * as v from "valibot";
import type { Client } from "../client/client.ts";
import { runPrompt } from "../client/prompt.ts";
import { callModel, forkSandbox } from "../client/runs.ts";
import type { SupervisorPlan } from "../contract/supervisor.ts";
import { DIALECTS, NUDGE, parseJson, type Reply } from "./dialects.ts";
import type { Run } from "./state.ts";
import { backendFor, costOf } from "./team.ts";
import { TOOL_SPECS } from "./tools.ts";

const Calls = v.array(v.object({ name: v.string(), input: v.optional(v.unknown(), {}) }));

export const leadSandboxName = ({ id }: Run): string => `${id}-lead`;

const briefing = ({ maxTokens, maxIterations, maxWorkers, verify }: SupervisorPlan): string =>
  [
    "You supervise coding agents that work on copies of the user's repository. Change no files yourself.",
    "Split the task into as few independent parts as it needs, spawn a worker for each, await them, then submit_result.",
    "A finished worker's changes are merged for you, and it is asked to resolve its own conflicts.",
    `You and the workers share ${maxTokens} tokens and ${maxIterations} model calls, so wait with await_event and do not poll.`,
    maxWorkers && `At most ${maxWorkers} workers run at once.`,
    verify && `The result must pass: ${verify.command}`,
  ]
    .filter(Boolean)
    .join("\n");

function agentPrompt({ plan, steps }: Run): string {
  const last = steps.at(-1);
  const format = 'Call tools by ending your answer with one JSON array: [{"name": "<tool>", "input": {…}}]';
  if (!last) return [briefing(plan), `Tools: ${JSON.stringify(TOOL_SPECS)}`, format, `Task: ${plan.task}`].join("\n\n");
  return last.calls.length > 0 ? `Results:\n${last.results.join("\n")}` : `${NUDGE}\n${format}`;
}

/** Finds the array among prose or in a code fence. */
function agentReply(text: string): Reply {
  for (const { index } of text.matchAll(/\[\s*\{/g)) {
    const found = v.safeParse(Calls, parseJson(text.slice(index, text.lastIndexOf("]") + 1)));
    if (found.success) return { text, calls: found.output.map((call, at) => ({ id: String(at), ...call })) };
  }
  return { text, calls: [] };
}

async function askAgent(client: Client, run: Run): Promise<void> {
  const { id } = await forkSandbox(client, run.plan.sandboxId, leadSandboxName(run));
  const turn = {
    text: agentPrompt(run),
    sessionId: "lead",
    executionId: `${run.id}.lead.${run.asked}`,
    budgetId: run.id,
  };
  const { result, failure } = await runPrompt(client, id, { ...turn, backend: backendFor(run.plan) });
  await run.record({
    type: "asked",
    cost: costOf(result),
    reply: failure ? undefined : agentReply(result.response ?? ""),
  });
  // A turn that a killed process left is replayed as cancelled, and is then asked again.
  if (failure && failure.code !== "CANCELLED") throw failure;
}

/** Records the supervisor's next reply. */
export async function askLead(client: Client, run: Run): Promise<void> {
  const { plan } = run;
  if (!plan.lead) return askAgent(client, run);
  const { provider, model, api } = plan.lead;
  const request = { model, ...DIALECTS[api].request(briefing(plan), plan.task, run.steps) };
  const { body, ...cost } = await callModel(client, { provider, budgetId: run.id, request });
  await run.record({ type: "asked", cost, reply: DIALECTS[api].reply(body) });
}
