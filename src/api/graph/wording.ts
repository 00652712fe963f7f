// Graphs and their runs in words, for the terminal and the page alike.
import { formatCost, formatCount, formatDuration, plural } from "../../base/format.ts";
import type { Flow, GraphBudget, GraphCheck, GraphNode } from "../../formats/graph/graph.ts";
import { describeMatch } from "../../formats/graph/match.ts";
import { describeSeat } from "../../formats/graph/seat.ts";
import type { Ending, EndReason, GraphReport, VisitReport, VisitStatus } from "./report.ts";

const NAMED = 6;

export const VISIT_MARKS: Record<VisitStatus, string> = {
  pending: "·",
  running: "▸",
  waiting: "?",
  interrupted: "!",
  cancelled: "-",
  failed: "✗",
  finished: "✓",
};

const ENDINGS: Record<EndReason, string> = {
  finished: "Finished",
  stopped: "Stopped",
  "check-failed": "The check failed",
  "node-failed": "A node failed",
  unrouted: "No route matched",
  "loop-cap": "A loop reached its cap",
  "target-live": "A route led to a running node",
  "join-incomplete": "A join was left waiting",
  "bad-items": "A map had no usable items",
  "budget-exhausted": "The budget ran out",
};

export const someOf = (names: readonly string[]): string =>
  names.slice(0, NAMED).join(", ") + (names.length > NAMED ? ` and ${formatCount(names.length - NAMED)} more` : "");

/** On one line, a script's lines would otherwise read as one command. */
export const markBreaks = (text: string): string => text.trim().replaceAll("\n", " ↵ ");

export function describeBudget({ maxIterations, maxTokens, maxUsd, deadlineMs }: GraphBudget): string {
  const limits = [plural(maxIterations, "agent visit"), plural(maxTokens, "token")];
  if (maxUsd !== undefined) limits.push(formatCost(maxUsd));
  if (deadlineMs !== undefined) limits.push(formatDuration(deadlineMs));
  return limits.join(", ");
}

export function describeCheck({ describe, when = [], command }: GraphCheck): string {
  const tests = [...when.map(describeMatch), ...(command ? [`$ ${command.command}`] : [])].join(" and ");
  return describe && tests ? `${describe} (${tests})` : (describe ?? tests);
}

/** The lines under a box's name. */
export function nodeDetails(node: GraphNode | Flow): string[] {
  if (!("kind" in node)) return [describeCheck(node.check)].flatMap((check) => (check ? `check: ${check}` : []));
  if (node.kind === "gate") return [node.question, `choices: ${node.choices.join(", ")}`];
  const limit = node.timeoutMs === undefined ? [] : [`within ${formatDuration(node.timeoutMs)}`];
  if (node.kind === "command") return [`$ ${node.run}`, ...limit];
  const profiled = [node.profile?.harness, node.profile?.model?.default].filter(Boolean).join("/");
  const seat = node.seats?.map(describeSeat).join(", else ") || profiled || "default seat";
  return [seat, ...(node.needs?.length ? [`needs ${node.needs.join(", ")}`] : []), ...limit];
}

export const describeEnding = ({ reason, detail, visit }: Ending): string =>
  `${ENDINGS[reason]}${visit && !visit.startsWith("(check)") ? ` at ${visit}` : ""}${detail ? `: ${detail}` : ""}`;

export const formatMoment = (time: string): string => `${time.slice(0, 16).replace("T", " ")} UTC`;

export const spelledCost = (usd: number | null): string => (usd === null ? "cost unknown" : formatCost(usd));

export const runState = ({ status, outcome }: GraphReport): string => (outcome ? `${status}, ${outcome}` : status);

export function runTotals({ visits, durationMs, usage, costUsd }: GraphReport): string[] {
  return [
    plural(visits.length, "visit"),
    formatDuration(durationMs),
    plural(usage.totalTokens, "token"),
    spelledCost(costUsd),
  ];
}

export function visitState({ status, waitingUntil }: VisitReport): string {
  const held = waitingUntil && (status === "running" || status === "waiting" || status === "pending");
  return held ? `waiting until ${formatMoment(waitingUntil)}` : status;
}

/** Time, tokens and cost, each empty where there is none to tell. */
export function visitFigures({ kind, status, durationMs, usage, costUsd }: VisitReport): [string, string, string] {
  const time = durationMs > 0 ? formatDuration(durationMs) : "";
  // An agent's figures come when its turn ends, and until then must not read as free.
  const metered = usage.totalTokens > 0 || (kind === "agent" && (status === "finished" || status === "failed"));
  if (!metered) return [time, "", ""];
  return [time, plural(usage.totalTokens, "token"), spelledCost(costUsd)];
}

export function visitNotes({ attempts, reused, conflicts }: VisitReport): string[] {
  return [
    ...(attempts > 1 ? [plural(attempts, "attempt")] : []),
    ...(reused ? ["reused"] : []),
    ...(conflicts?.length ? [`conflicts in ${someOf(conflicts)}`] : []),
  ];
}
