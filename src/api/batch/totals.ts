import { findWinner, median, passRate, type Score } from "../statistics.ts";
import { noCost, sumCosts } from "../usage.ts";
import { isControl, isVerdict, RESULT_STATUSES, type ResultStatus } from "./names.ts";
import type { BackendTotals, Batch, BatchResult, BatchTotals, Control, Totals } from "./result.ts";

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

interface Side {
  backend: Batch["backends"][number];
  totals: Totals;
  scores: Map<string, Score>;
  /** Of the executions with a verdict. */
  durations: number[];
  totalMs: number;
  unscored: Set<string>;
}

function controlOf({ backend: { id, type }, scores, unscored }: Side): Control {
  const isUnexpected = ({ passed, tried }: Score): boolean => passed !== (type === "oracle" ? tried : 0);
  const unexpected = [...scores].flatMap(([task, score]) => (isUnexpected(score) ? task : [])).sort();
  const noVerdict = [...unscored].filter((task) => !scores.has(task)).sort();
  return { backendId: id, type, tasks: scores.size, unexpected, noVerdict };
}

/** Reads the results once, keeping none of them. */
export function totalsOf(batch: Batch, results: Iterable<BatchResult>): BatchTotals {
  const overall = noTotals();
  const sides = new Map<string, Side>(
    batch.backends.map((backend) => [
      backend.id,
      { backend, totals: noTotals(), scores: new Map(), durations: [], totalMs: 0, unscored: new Set() },
    ]),
  );
  for (const result of results) {
    const side = sides.get(result.backendId);
    addResult(overall, result);
    if (!side) continue;
    addResult(side.totals, result);
    side.totalMs += result.durationMs;
    if (isVerdict(result.status)) {
      addScore(side.scores, result);
      side.durations.push(result.durationMs);
    } else side.unscored.add(result.taskId);
  }
  const agents = [...sides.values()].filter(({ backend }) => !isControl(backend.type));
  const controls = [...sides.values()].filter(({ backend }) => isControl(backend.type)).map(controlOf);
  const byBackend = [...sides.values()].map(({ backend, totals, scores, durations, totalMs }): BackendTotals => {
    const rate = passRate(scores);
    return {
      ...{ backendId: backend.id, backendType: backend.type, model: backend.model },
      ...totals,
      interval: rate ? { low: percent(rate.low), high: percent(rate.high) } : null,
      costPerPassUsd:
        totals.costUsd === null || totals.totalSuccess === 0 ? null : totals.costUsd / totals.totalSuccess,
      durationPerPassMs: totals.totalSuccess === 0 ? null : totalMs / totals.totalSuccess,
      medianDurationMs: median(durations),
    };
  });
  return {
    totalBackends: sides.size,
    totalExecutions: batch.totalTasks * sides.size * batch.reps,
    ...overall,
    byBackend: Object.fromEntries(byBackend.map((totals) => [totals.backendId, totals])),
    comparison: findWinner(new Map(agents.map(({ backend, scores }) => [backend.id, scores]))),
    controls: controls.length > 0 ? controls : undefined,
  };
}
