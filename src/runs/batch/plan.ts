// A dry run: the checks that a batch starts with, and what past batches say that it would cost.
import { isControl, isVerdict } from "../../api/batch/names.ts";
import type { BackendPlan, BatchPlan, CostBasis, PlanRequest } from "../../api/batch/plan.ts";
import type { Batch } from "../../api/batch/result.ts";
import { addCost } from "../../api/usage.ts";
import type { Progress } from "../../drivers/driver.ts";
import type { Context } from "../../engine/engine.ts";
import type { RunRecord } from "../../engine/store/runs.ts";
import type { Store } from "../../engine/store/store.ts";
import { runWithKey } from "../records.ts";
import { checkBackends, checkKey, prepare } from "./prepare.ts";
import { type BatchState, describeBatch, resultRecordsOf, resultsOf } from "./records.ts";
import { isOutstanding } from "./schedule.ts";

type Backend = Batch["backends"][number];

/** Older batches are not read once there are this many: prices and agents change. */
const ENOUGH_EXECUTIONS = 200;

function basisIn(store: Store, records: RunRecord[], wanted: Backend, scope: CostBasis["scope"]): CostBasis | null {
  const costs: number[] = [];
  let runs = 0;
  for (const batch of records.map(describeBatch)) {
    const alike = batch.backends.filter(({ type, model }) => type === wanted.type && model === wanted.model);
    if (alike.length === 0) continue;
    const before = costs.length;
    for (const { backendId, status, costUsd, usage } of resultsOf(store, batch)) {
      // One that was cut short, or never reached its model, says nothing about a whole one.
      const isWhole = isVerdict(status) && usage.totalTokens > 0;
      if (isWhole && costUsd !== null && alike.some(({ id }) => id === backendId)) costs.push(costUsd);
    }
    if (costs.length > before) runs++;
    if (costs.length >= ENOUGH_EXECUTIONS) break;
  }
  if (costs.length === 0) return null;
  costs.sort((a, b) => a - b);
  const meanUsd = costs.reduce((sum, cost) => sum + cost) / costs.length;
  return { scope, runs, executions: costs.length, meanUsd, lowestUsd: costs[0] ?? 0, highestUsd: costs.at(-1) ?? 0 };
}

function planBackend(store: Store, backend: Backend, executions: number, project: string | undefined): BackendPlan {
  if (isControl(backend.type) || executions === 0) return { ...backend, executions, likelyCostUsd: 0, basis: null };
  const past = store.runs.where("kind", "batch").sort((a, b) => b.createdAt.localeCompare(a.createdAt));
  const own = past.filter((record) => project !== undefined && record.project === project);
  const basis = basisIn(store, own, backend, "this-project") ?? basisIn(store, past, backend, "other-projects");
  return { ...backend, executions, likelyCostUsd: basis && basis.meanUsd * executions, basis };
}

/** By backend, how many executions would not run again. */
function finishedIn(store: Store, batch: Batch): Map<string, number> {
  const finished = new Map<string, number>();
  for (const record of resultRecordsOf(store, batch)) {
    if (!record || isOutstanding(record, true)) continue;
    const { backendId } = record.result;
    finished.set(backendId, (finished.get(backendId) ?? 0) + 1);
  }
  return finished;
}

export async function planBatch(context: Context, asked: PlanRequest, progress: Progress): Promise<BatchPlan> {
  const { store } = context;
  const { request, key, project } = asked;
  const spec = { request };
  const earlier = key ? runWithKey(store, key) : undefined;
  checkKey(earlier, spec);
  if (earlier) await checkBackends(context, request);
  const { state } =
    earlier ?? (await prepare(context, { kind: "batch", spec, detach: false, follow: false }, progress));
  const { totalTasks, reps, checked, backends: described } = (state as BatchState).summary;
  const finished = earlier && finishedIn(store, describeBatch(earlier));
  const backends = described.map((backend) =>
    planBackend(store, backend, totalTasks * reps - (finished?.get(backend.id) ?? 0), project),
  );
  return {
    ...{ totalTasks, reps, totalExecutions: totalTasks * reps * backends.length },
    executions: backends.reduce((sum, { executions }) => sum + executions, 0),
    ...{ checked, backends },
    likelyCostUsd: backends.map(({ likelyCostUsd }) => likelyCostUsd).reduce(addCost, 0),
  };
}
