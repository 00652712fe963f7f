import { findWinner, median, passRate, type Score } from "../statistics.ts";
import { noCost, sumCosts } from "../usage.ts";
import { isVerdict, RESULT_STATUSES, type ResultStatus } from "./names.ts";
import type { BackendTotals, Batch, BatchResult, BatchTotals, Totals } from "./result.ts";

const percent = (share: number): number => Math.round(share * 10_000) / 100;

export const noCounts = (): Record<ResultStatus, number> =>
  Object.fromEntries(RESULT_STATUSES.map((status) => [status, 0])) as Record<ResultStatus, number>;

function noTotals(): Totals {
  return { totalSuccess: 0, totalFailure: 0, totalRetries: 0, successRate: 0, counts: noCounts(), ...noCost() };
}

function addResult(totals: Totals, result: BatchResult): void {
  const { counts } = totals;
  counts[result.status]++;
  totals[result.status === "passed" ? "totalSuccess" : "totalFailure"]++;
  totals.totalRetries += result.retries;
  totals.successRate = percent(counts.passed / (counts.passed + counts.failed || 1));
  Object.assign(totals, sumCosts(totals, result));
}

export function addScore(scores: Map<string, Score>, { taskId, success }: BatchResult): Map<string, Score> {
  const { passed, tried } = scores.get(taskId) ?? { passed: 0, tried: 0 };
  return scores.set(taskId, { passed: passed + Number(success), tried: tried + 1 });
}

/** Reads the results once, keeping none of them. */
export function totalsOf(batch: Batch, results: Iterable<BatchResult>): BatchTotals {
  const overall = noTotals();
  const sides = new Map(
    batch.backends.map((backend) => [
      backend.id,
      { backend, totals: noTotals(), scores: new Map<string, Score>(), durations: [] as number[] },
    ]),
  );
  for (const result of results) {
    const side = sides.get(result.backendId);
    addResult(overall, result);
    if (side) addResult(side.totals, result);
    if (!side || !isVerdict(result.status)) continue;
    addScore(side.scores, result);
    side.durations.push(result.durationMs);
  }
  const byBackend = [...sides.values()].map(({ backend, totals, scores, durations }): BackendTotals => {
    const rate = passRate(scores);
    return {
      ...{ backendId: backend.id, backendType: backend.type, model: backend.model },
      ...totals,
      interval: rate ? { low: percent(rate.low), high: percent(rate.high) } : null,
      costPerPassUsd:
        totals.costUsd === null || totals.totalSuccess === 0 ? null : totals.costUsd / totals.totalSuccess,
      medianDurationMs: median(durations),
    };
  });
  return {
    totalBackends: sides.size,
    totalExecutions: batch.totalTasks * sides.size * batch.reps,
    ...overall,
    byBackend: Object.fromEntries(byBackend.map((totals) => [totals.backendId, totals])),
    comparison: findWinner(new Map([...sides].map(([id, { scores }]) => [id, scores]))),
  };
}
