// What the terminal and the report both say about a batch.
import { formatCost, formatCount, formatDuration, plural } from "../../base/format.ts";
import { someOf } from "../some-of.ts";
import { SMALLEST_LEAD } from "../statistics.ts";
import type { BackendTotals, Batch, BatchDocument, Control, ExecutionKey, Pair, PairedDifference } from "./result.ts";

const NAMED_TASKS = 10;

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
      headings: [
        "Backend",
        "Agent",
        "Passed",
        "Pass rate (95%)",
        "No verdict",
        "Cost/pass",
        "Time/pass",
        "Median time",
      ],
      ...{ allResults: `tangle batch show ${batchId}`, wholeDiff: "tangle batch diff" },
    };
  }
  return {
    title: `${measurement.dataset}, ${measurement.split} split`,
    task: "case",
    backend: "arm",
    rate: "Resolve rate",
    headings: ["Arm", "Seat", "Solved", "Resolve rate (95%)", "No verdict", "Cost/solve", "Time/solve", "Median time"],
    ...{ allResults: "--json", wholeDiff: `The Tangle home's measurements/${batchId}` },
  };
}

export function comparisonRow(totals: BackendTotals): string[] {
  const { backendId, backendType, model, counts, interval, successRate, durationPerPassMs, medianDurationMs } = totals;
  const [rate, low, high] = [successRate, interval?.low ?? 0, interval?.high ?? 0].map(Math.round);
  return [
    backendId,
    model ? `${backendType} ${model}` : backendType,
    `${counts.passed}/${counts.passed + counts.failed}`,
    interval ? `${rate}% (${low}-${high})` : "-",
    String(totals.totalFailure - counts.failed),
    counts.passed > 0 ? formatCost(totals.costPerPassUsd) : "-",
    ...[durationPerPassMs, medianDurationMs].map((ms) => (ms === null ? "-" : formatDuration(ms))),
  ];
}

const chanceOf = (pValue: number): string => (pValue < 0.001 ? "p < 0.001" : `p = ${pValue.toFixed(3)}`);

function describeDifference(baseline: string | undefined, paired: PairedDifference, task: string): string {
  const { id, difference, interval, wins, losses, ties, clear, pValue } = paired;
  if (difference === null || !interval) return `${id} and ${baseline} have no verdict on any ${task} in common.`;
  const signed = (lead: number): string => `${lead > 0 ? "+" : ""}${Math.round(lead * 100)}`;
  const points = `${signed(difference)} points (95%: ${signed(interval.low)} to ${signed(interval.high)})`;
  const tally = `better on ${plural(wins, task)}, worse on ${losses}, tied on ${ties} (${chanceOf(pValue)})`;
  const verdict = clear ? `It is ${wins > losses ? "better" : "worse"}.` : "That could be chance.";
  return `${id} against ${baseline}: ${points}; ${tally}. ${verdict}`;
}

function describePair(pair: Pair): string {
  const { other, adjustedPValue, tasksNeeded, wins, losses, ties } = pair;
  const evidence = describeDifference(other, { ...pair, pValue: adjustedPValue }, "task");
  if (tasksNeeded === null) return evidence;
  const tasks = wins + losses + ties;
  const smallest = `a lead on 1 task in ${1 / SMALLEST_LEAD}`;
  if (tasksNeeded <= tasks) return `${evidence} This many tasks would probably have shown ${smallest}.`;
  const lead = Math.abs(wins - losses) / tasks < SMALLEST_LEAD ? smallest : "a lead of this size";
  const about = Math.max(Number(tasksNeeded.toPrecision(2)), tasks + 1);
  return `${evidence} Too few tasks to tell: about ${formatCount(about)} would show ${lead}.`;
}

const nameTasks = (ids: string[]): string => someOf(ids, NAMED_TASKS);

function describeControl({ backendId, type, tasks, unexpected, noVerdict }: Control): string {
  const name = backendId === type ? type : `${backendId} (${type})`;
  const [expected, wrong] =
    type === "oracle" ? ["passed", "fails with the known solution"] : ["failed", "passes with no work"];
  const findings = [
    unexpected.length > 0 && `should have ${expected} ${nameTasks(unexpected)}, where the check ${wrong}`,
    unexpected.length === 0 && tasks > 0 && `${expected} ${formatCount(tasks)} of ${formatCount(tasks)}, as it should`,
    noVerdict.length > 0 && `has no verdict on ${nameTasks(noVerdict)}`,
  ];
  return `${name} ${findings.filter(Boolean).join(", and ") || "has no result yet"}`;
}

/** The verdict, the evidence for it, and what would make it mislead. */
export function conclusions(document: BatchDocument): string[] {
  const { comparison, controls, checked, counts, totalFailure, measurement, backends } = document;
  const { task, backend, rate } = termsOf(document);
  const lines: string[] = [];
  if (comparison) {
    const { leader, winner, pairs } = comparison;
    if (winner) lines.push(`${winner} is the winner.`);
    else if (pairs.some(({ clear }) => clear)) lines.push(`No winner: ${leader} is not clearly ahead of every other.`);
    else lines.push(`No winner: these ${task}s cannot tell the ${backend}s apart.`);
    if (!measurement) lines.push(...pairs.map(describePair));
    if (!measurement && pairs.length > 1) lines.push(`Each p allows for there being ${plural(pairs.length, "pair")}.`);
  }
  if (controls) lines.push(`The task set: ${controls.map(describeControl).join("; ")}.`);
  for (const paired of measurement?.differences ?? []) lines.push(describeDifference(backends[0]?.id, paired, task));
  const unscored = totalFailure - counts.failed;
  if (unscored > 0)
    lines.push(`Left out of the ${rate.toLowerCase()}s: ${plural(unscored, "result")} with no verdict on the agent.`);
  if (!checked) lines.push("Without a --verify check, a pass means only that the agent said it had finished.");
  for (const { at, arms, reason } of measurement?.unsealed ?? [])
    lines.push(`The test split was unsealed on ${at.slice(0, 10)} for ${arms.join(", ")}: ${reason}`);
  return lines;
}
