// The root of a flow with no entry, whose one visit is a whole supervised team.

import type { Cost } from "../../api/supervisor-api.ts";
import { addCost, type Usage, usageOf } from "../../api/usage.ts";
import type { AgentNode } from "../../formats/graph/graph.ts";
import { shortHash } from "../run/visit.ts";
import { inputOf } from "./files.ts";
import { type Done, openBudgetFor, type Step } from "./step.ts";

function since(earlier: Cost, total: Cost): Cost {
  const counts = Object.entries(total.usage).map(([key, count]) => [key, count - earlier.usage[key as keyof Usage]]);
  return { usage: usageOf(Object.fromEntries(counts)), costUsd: addCost(total.costUsd, -(earlier.costUsd ?? 0)) };
}

export async function runRootStep(step: Step<AgentNode>): Promise<Done> {
  const { client, signal, state, visit, lane, seats, attendant, outcome } = step;
  const { changesId } = await inputOf(step);
  const budgetId = await openBudgetFor(step);
  if (!budgetId) return undefined;
  await step.begin();
  // The team's own journal knows what its sandbox holds.
  const { sandboxId } = (await lane.settle()) ?? (await lane.prepare({ changesId }));
  const { delegate } = await import("../delegation.ts");
  const { result, cost, workers, failure } = await delegate(client, {
    ...{ sandboxId, budgetId, seats, signal },
    id: `${state.id}.${shortHash(JSON.stringify([visit.id, visit.scope.flow.nodes]))}`,
    graph: { ...visit.scope.flow, budget: visit.scope.item?.mapping.edge.itemBudget ?? state.budget },
    onProgress: (line) => attendant.onNote?.(visit, line),
    onWait: (until) => step.record({ type: "limited", visit: visit.id, until: until.toISOString() }),
  });
  outcome.cost = since(state.effortOf(visit.id), cost);
  outcome.transcript = workers.map(({ label, task, status, message }) => {
    return { type: "tool", tool: label, input: task, output: `${status}: ${message}`, failed: status === "failed" };
  });
  outcome.changesId = (await lane.checkpoint()).changesId;
  if (failure) throw failure;
  return { result, changesId: outcome.changesId };
}
