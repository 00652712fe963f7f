// What the terminal and the report both say about a batch.
import { formatCost, formatDuration, plural } from "../../base/format.ts";
import type {
  BackendTotals,
  Batch,
  BatchDocument,
  ExecutionKey,
  PairedComparison,
  PairedDifference,
} from "./result.ts";

export const executionLabel = ({ taskId, backendId, rep }: ExecutionKey, { reps }: Pick<Batch, "reps">): string =>
  `${taskId} on ${backendId}${reps > 1 ? ` #${rep}` : ""}`;

export const backendsOf = ({ backends, byBackend }: BatchDocument): BackendTotals[] =>
  backends.flatMap(({ id }) => byBackend[id] ?? []);

export interface Terms {
  title: string;
  task: string;
  backend: string;
  rate: string;
  /** Of `comparisonRow`'s cells. */
  headings: string[];
  /** What has the results, and the diffs, that are left out. */
  allResults: string;
  wholeDiff: string;
}

export function termsOf({ batchId, measurement }: BatchDocument): Terms {
  if (!measurement) {
    return {
      ...{ title: `Batch ${batchId}`, task: "task", backend: "backend", rate: "Pass rate" },
      headings: ["Backend", "Agent", "Passed", "Pass rate (95%)", "No verdict", "Cost/pass", "Median time"],
      ...{ allResults: `tangle batch show ${batchId}`, wholeDiff: "tangle batch diff" },
    };
  }
  return {
    title: `${measurement.dataset}, ${measurement.split} split`,
    task: "case",
    backend: "arm",
    rate: "Resolve rate",
    headings: ["Arm", "Seat", "Solved", "Resolve rate (95%)", "No verdict", "Cost/solve", "Median time"],
    ...{ allResults: "--json", wholeDiff: `The Tangle home's measurements/${batchId}` },
  };
}

export function comparisonRow(totals: BackendTotals): string[] {
  const { backendId, backendType, model, counts, interval, successRate, medianDurationMs } = totals;
  const [rate, low, high] = [successRate, interval?.low ?? 0, interval?.high ?? 0].map(Math.round);
  return [
    backendId,
    model ? `${backendType} ${model}` : backendType,
    `${counts.passed}/${counts.passed + counts.failed}`,
    interval ? `${rate}% (${low}-${high})` : "-",
    String(totals.totalFailure - counts.failed),
    counts.passed > 0 ? formatCost(totals.costPerPassUsd) : "-",
    medianDurationMs === null ? "-" : formatDuration(medianDurationMs),
  ];
}

const chanceOf = ({ pValue }: PairedComparison): string => (pValue < 0.001 ? "p < 0.001" : `p = ${pValue.toFixed(3)}`);

function describeDifference(baseline: string | undefined, paired: PairedDifference): string {
  const { id, difference, interval, wins, losses, ties, clear } = paired;
  if (difference === null || !interval) return `${id} and ${baseline} have no verdict on any case in common.`;
  const signed = (lead: number): string => `${lead > 0 ? "+" : ""}${Math.round(lead * 100)}`;
  const points = `${signed(difference)} points (95%: ${signed(interval.low)} to ${signed(interval.high)})`;
  const tally = `better on ${plural(wins, "case")}, worse on ${losses}, tied on ${ties} (${chanceOf(paired)})`;
  const verdict = clear ? `It is ${wins > losses ? "better" : "worse"}.` : "That could be chance.";
  return `${id} against ${baseline}: ${points}; ${tally}. ${verdict}`;
}

/** The verdict, the evidence for it, and what would make it mislead. */
export function conclusions(document: BatchDocument): string[] {
  const { comparison, checked, counts, totalFailure, measurement, backends } = document;
  const { task, backend, rate } = termsOf(document);
  const lines: string[] = [];
  if (comparison) {
    const { leader, winner, against } = comparison;
    lines.push(winner ? `${winner} is the winner.` : `No winner: these ${task}s cannot tell the ${backend}s apart.`);
    for (const paired of measurement ? [] : against) {
      const { id, wins, losses, ties } = paired;
      const tally = `${plural(wins, "task")}, lost ${losses} and tied ${ties} (${chanceOf(paired)})`;
      if (wins + losses === 0) lines.push(`${leader} and ${id} tied on ${plural(ties, "task")}.`);
      else lines.push(`${leader} beat ${id} on ${tally}.`);
    }
  }
  for (const paired of measurement?.differences ?? []) lines.push(describeDifference(backends[0]?.id, paired));
  const unscored = totalFailure - counts.failed;
  if (unscored > 0)
    lines.push(`Left out of the ${rate.toLowerCase()}s: ${plural(unscored, "result")} with no verdict on the agent.`);
  if (!checked) lines.push("Without a --verify check, a pass means only that the agent said it had finished.");
  for (const { at, arms, reason } of measurement?.unsealed ?? [])
    lines.push(`The test split was unsealed on ${at.slice(0, 10)} for ${arms.join(", ")}: ${reason}`);
  return lines;
}
