import type { BackendPlan, BatchPlan, PlanRequest } from "../../../api/batch/plan.ts";
import type { Outcome } from "../../../cli/command.ts";
import { fields, formatCost, formatCount, paragraphs, plural, table } from "../../../cli/format.ts";
import type { Style } from "../../../cli/terminal.ts";
import { createBatchProgress } from "../../../cli/views/batch-progress.ts";
import { callForEvents } from "../../../client/call.ts";
import type { Client } from "../../../client/client.ts";
import { streamInterrupted } from "../../../client/events.ts";
import { requireOurEngine } from "../../../client/hosted/fit.ts";
import { withReachableSource } from "../../../client/sandboxes.ts";

function describeBasis({ basis, likelyCostUsd }: BackendPlan): string {
  if (!basis)
    return likelyCostUsd === null ? "no past batch has a cost for this agent and model" : "no model is called";
  const { scope, executions, lowestUsd, highestUsd } = basis;
  const where = scope === "this-project" ? "this project" : "other projects";
  return `${plural(executions, "execution")} in ${where}, at ${formatCost(lowestUsd)} to ${formatCost(highestUsd)} each`;
}

function planSummary(plan: BatchPlan, { dim }: Style): string {
  const { totalTasks, reps, backends, executions, totalExecutions, likelyCostUsd, checked } = plan;
  const rows = backends.map((backend) => [
    backend.id,
    [backend.type, backend.model].filter(Boolean).join(" "),
    formatCount(backend.executions),
    formatCost(backend.likelyCostUsd),
    describeBasis(backend),
  ]);
  const size = `${plural(totalTasks, "task")} × ${plural(backends.length, "backend")} × ${plural(reps, "rep")}`;
  const done = executions < totalExecutions ? `, less ${formatCount(totalExecutions - executions)} done` : "";
  return paragraphs([
    table(["BACKEND", "AGENT", "EXECUTIONS", "LIKELY COST", "FROM"], rows),
    fields(
      { Executions: `${formatCount(executions)} (${size}${done})`, "Likely cost": formatCost(likelyCostUsd) },
      dim,
    ),
    !checked && "Without a --verify check, a pass would mean only that the agent said it had finished.",
    "Nothing was run.",
  ]);
}

export async function dryRun(client: Client, asked: PlanRequest, json: boolean, style: Style): Promise<Outcome> {
  await requireOurEngine(client, "--dry-run");
  using progress = createBatchProgress(false, json);
  const request = await withReachableSource(client, { ...asked.request, secrets: undefined }, progress.update);
  for await (const event of callForEvents(client, "POST /v1/batches/plan", { body: { ...asked, request } })) {
    if (event.event === "plan")
      return { data: { ok: true, dryRun: true, ...event.data }, text: planSummary(event.data, style) };
    progress.update(event);
  }
  client.signal?.throwIfAborted();
  throw streamInterrupted("the batch was checked", { nextStep: "Try again." });
}
