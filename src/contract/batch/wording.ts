// What the terminal and the report both say about a batch.
import { formatCost, formatDuration, plural } from "../format.ts";
import type { Batch, BatchDocument, ExecutionKey } from "./result.ts";
import type { BackendTotals } from "./totals.ts";

export const executionLabel = ({ taskId, backendId, rep }: ExecutionKey, { reps }: Pick<Batch, "reps">): string =>
  `${taskId} on ${backendId}${reps > 1 ? ` #${rep}` : ""}`;

export const backendsOf = ({ backends, byBackend }: BatchDocument): BackendTotals[] =>
  backends.flatMap(({ id }) => byBackend[id] ?? []);

export const COMPARISON_HEADINGS = [
  "Backend",
  "Agent",
  "Passed",
  "Pass rate (95%)",
  "No verdict",
  "Cost/pass",
  "Median time",
];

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

/** The verdict, the evidence for it, and what would make it mislead. */
export function conclusions({ comparison, checked, counts, totalFailure }: BatchDocument): string[] {
  const lines: string[] = [];
  if (comparison) {
    const { leader, winner, against } = comparison;
    lines.push(winner ? `${winner} is the winner.` : "No winner: these tasks cannot tell the backends apart.");
    for (const { id, wins, losses, ties, pValue } of against) {
      const chance = pValue < 0.001 ? "p < 0.001" : `p = ${pValue.toFixed(3)}`;
      if (wins + losses === 0) lines.push(`${leader} and ${id} tied on ${plural(ties, "task")}.`);
      else lines.push(`${leader} beat ${id} on ${plural(wins, "task")}, lost ${losses} and tied ${ties} (${chance}).`);
    }
  }
  const unscored = totalFailure - counts.failed;
  if (unscored > 0)
    lines.push(`Left out of the pass rates: ${plural(unscored, "result")} with no verdict on the agent.`);
  if (!checked) lines.push("Without a --verify check, a pass means only that the agent said it had finished.");
  return lines;
}
