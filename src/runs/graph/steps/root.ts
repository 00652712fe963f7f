// The root of a flow with no entry, whose one visit is a whole supervised team.

import { addCost, type Cost, type Usage, usageOf } from "../../../api/usage.ts";
import type { AgentNode } from "../../../formats/graph/graph.ts";
import { inputOf } from "./files.ts";
import { type Done, openBudgetFor, type Step } from "./step.ts";

function since(earlier: Cost, total: Cost): Cost {
  const counts = Object.entries(total.usage).map(([key, count]) => [key, count - earlier.usage[key as keyof Usage]]);
  return { usage: usageOf(Object.fromEntries(counts)), costUsd: addCost(total.costUsd, -(earlier.costUsd ?? 0)) };
}

export async function runRootStep(step: Step<AgentNode>): Promise<Done> {
  const { context, signal, state, visit, sandbox, seats, run, outcome } = step;
  const { changesId } = await inputOf(step);
  const budgetId = await openBudgetFor(step);
  if (!budgetId) return undefined;
  step.begin();
  // The team's own entries say what its sandbox holds.
  const { id: sandboxId } = (await sandbox.reclaim()) ?? (await sandbox.prepare(signal, changesId));
  const { delegate, teamIdOf } = await import("../delegation.ts");
  const teamId = teamIdOf(state.id, visit);
  const earlier = state.effortOf(visit.id).attempts > 1 ? [...run.history()] : [];
  const entries = earlier.flatMap(({ event, data }) => (event === "team" && data.teamId === teamId ? data.entry : []));
  const { result, cost, workers, failure } = await delegate(
    { ...context, signal },
    {
      ...{ id: teamId, entries, sandboxId, budgetId, seats },
      onEntry: (entry) => run.log({ event: "team", data: { teamId, entry } }),
      graph: { ...visit.scope.flow, budget: visit.scope.item?.mapping.edge.itemBudget ?? state.budget },
      onProgress: (text) => run.log({ event: "visit.note", data: { visit: visit.id, text } }),
      onWait: (until) => step.record({ type: "limited", visit: visit.id, until: until.toISOString() }),
    },
  );
  outcome.cost = since(state.effortOf(visit.id), cost);
  outcome.transcript = workers.map(({ label, task, status, message }) => {
    return { type: "tool", tool: label, input: task, output: `${status}: ${message}`, failed: status === "failed" };
  });
  outcome.changesId = (await sandbox.checkpoint()).changesId;
  if (failure) throw failure;
  return { result, changesId: outcome.changesId };
}
