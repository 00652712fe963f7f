import { findWinner, median, passRate, type Score } from "../statistics.ts";
import { addCost, addUsage, usageOf } from "../usage.ts";
import { isVerdict, RESULT_STATUSES, type ResultStatus } from "./names.ts";
import type { BackendTotals, Batch, BatchResult, BatchTotals, Totals } from "./result.ts";

const percent = (share: number): number => Math.round(share * 10_000) / 100;

export const noCounts = (): Record<ResultStatus, number> =>
  Object.fromEntries(RESULT_STATUSES.map((status) => [status, 0])) as Record<ResultStatus, number>;

class Tally {
  private readonly counts = noCounts();
  private results = 0;
  private retries = 0;
  private usage = usageOf();
  private costUsd: number | null = 0;

  add({ status, retries, usage, costUsd }: BatchResult): void {
    this.counts[status]++;
    this.results++;
    this.retries += retries;
    this.usage = addUsage(this.usage, usage);
    this.costUsd = addCost(this.costUsd, costUsd);
  }

  totals(): Totals {
    const { counts, usage, costUsd } = this;
    const successRate = percent(counts.passed / (counts.passed + counts.failed || 1));
    const outcomes = { totalSuccess: counts.passed, totalFailure: this.results - counts.passed };
    return { ...outcomes, totalRetries: this.retries, successRate, counts, usage, costUsd };
  }
}

export function addScore(scores: Map<string, Score>, { taskId, success }: BatchResult): Map<string, Score> {
  const { passed, tried } = scores.get(taskId) ?? { passed: 0, tried: 0 };
  return scores.set(taskId, { passed: passed + Number(success), tried: tried + 1 });
}

/** Reads the results once, keeping none of them. */
export function totalsOf(batch: Batch, results: Iterable<BatchResult>): BatchTotals {
  const overall = new Tally();
  const sides = new Map(
    batch.backends.map((backend) => [
      backend.id,
      { backend, tally: new Tally(), scores: new Map<string, Score>(), durations: [] as number[] },
    ]),
  );
  for (const result of results) {
    const side = sides.get(result.backendId);
    overall.add(result);
    side?.tally.add(result);
    if (!side || !isVerdict(result.status)) continue;
    addScore(side.scores, result);
    side.durations.push(result.durationMs);
  }
  const byBackend = [...sides.values()].map(({ backend, tally, scores, durations }): BackendTotals => {
    const totals = tally.totals();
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
    ...overall.totals(),
    byBackend: Object.fromEntries(byBackend.map((totals) => [totals.backendId, totals])),
    comparison: findWinner(new Map([...sides].map(([id, { scores }]) => [id, scores]))),
  };
}
