// What `graph run` and `graph inspect` print with --json, and the same in words for the terminal and the page.

import type { WireError } from "../../base/errors.ts";
import { formatCost, formatDuration, plural } from "../../base/format.ts";
import type { Graph, GraphNode } from "../../formats/graph/graph.ts";
import type { BudgetState } from "../budget.ts";
import type { Changes } from "../changes.ts";
import type { ExecResult } from "../exec.ts";
import { someOf } from "../some-of.ts";
import type { Cost } from "../usage.ts";
import type { Verification } from "../verification.ts";

/** `waiting` is at a gate. */
export type RunStatus = "running" | "waiting" | "interrupted" | "failed" | "completed";

export type VisitStatus = keyof typeof VISIT_MARKS;

/** Long texts keep their start and end. */
export type TranscriptLine =
  | { type: "prompt" | "text"; text: string }
  | { type: "tool"; tool: string; input: string; output?: string; failed?: boolean };

/** The result of a node with `run`. */
export type ScriptResult = ExecResult & { ok: boolean };

/** The files that a check node was to write. `folder` has the copies, on the engine's machine. */
export interface CheckOutputs {
  status: "retained" | "incomplete";
  files: ({ path: string } & ({ bytes: number; sha256: string } | { problem: string }))[];
  folder?: string;
}

/** The result of a node with `check`. */
export interface CheckResult {
  pass: boolean;
  /** Null when it timed out. */
  exitCode: number | null;
  /** The end of stdout followed by stderr. */
  output: string;
  /** The last line of stdout, if that is a JSON object. */
  json?: Record<string, unknown>;
  outputs?: CheckOutputs;
}

export type CommandResult = ScriptResult | CheckResult;

/** One time that a node was reached. Its cost and time are those of all its attempts. */
export interface VisitReport extends Cost {
  /** `review#2` is the second visit to review. Inside a map, `split#1[0]/review#1`. */
  id: string;
  node: string;
  /** The map item that it belongs to, such as `split#1[0]`. */
  item?: string;
  /** A `check` merges the last branches and runs the graph's check. Its node is `(check)`. */
  kind: GraphNode["kind"] | "check";
  status: VisitStatus;
  /** The visits that led to it. */
  after: string[];
  attempts: number;
  startedAt?: string;
  durationMs: number;
  seat?: string;
  /** Every seat is at its usage limit until then. */
  waitingUntil?: string;
  task: unknown;
  result?: unknown;
  error?: WireError;
  /** The edge that its result took, by its place in `edges`, and where that led in words. */
  route?: { edge: number; to: string };
  /** Ids of the checkpoints that it began from and left. `GET /v1/changes/{changesId}/patch?from={fromChangesId}`. */
  fromChangesId?: string;
  changesId?: string;
  /** Files that it was handed with conflicts. */
  conflicts?: string[];
  transcript?: TranscriptLine[];
  /** Carried over from the run that was rewound, which paid for it. */
  reused?: boolean;
}

export type EndReason = keyof typeof ENDINGS;

export interface Ending {
  reason: EndReason;
  /** The words of the stop or finish, or what went wrong. */
  detail: string;
  /** The visit that it ended at. */
  visit?: string;
}

export interface GraphReport extends Cost {
  runId: string;
  name: string;
  status: RunStatus;
  /** Set once it has failed or completed. */
  outcome?: "winner" | "no-winner";
  ending?: Ending;
  /** Why it has no winner yet, and what to do. */
  error?: WireError;
  createdAt: string;
  /** Time with a node running. */
  durationMs: number;
  /** The latest result of each node that a branch ended at. */
  output: Record<string, unknown>;
  visits: VisitReport[];
  /** How often each of the graph's edges was taken. */
  traversals: number[];
  waitingAt: { gate: string; question: string; choices: string[] }[];
  /** The run's files, against its source. */
  changes?: Changes;
  verification?: Verification;
  budget?: BudgetState;
  rewoundFrom?: string;
  graph: Graph;
}

export const VISIT_MARKS = {
  pending: "·",
  running: "▸",
  waiting: "?",
  interrupted: "!",
  cancelled: "-",
  failed: "✗",
  finished: "✓",
};

const ENDINGS = {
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

export const describeEnding = ({ reason, detail, visit }: Ending): string =>
  `${ENDINGS[reason]}${visit && !visit.startsWith("(check)") ? ` at ${visit}` : ""}${detail ? `: ${detail}` : ""}`;

export const formatMoment = (time: string): string => `${time.slice(0, 16).replace("T", " ")} UTC`;

export const spelledCost = (usd: number | null): string => (usd === null ? "cost unknown" : formatCost(usd));

export const runState = ({ status, outcome }: GraphReport): string => (outcome ? `${status}, ${outcome}` : status);

export function runTotals({ visits, durationMs, usage, costUsd }: GraphReport): string[] {
  const tokens = plural(usage.totalTokens, "token");
  return [plural(visits.length, "visit"), formatDuration(durationMs), tokens, spelledCost(costUsd)];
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

/** What a page says of a visit beside its name. */
export const visitFacts = (visit: VisitReport): string =>
  [visitState(visit), visit.seat, ...visitFigures(visit), ...visitNotes(visit)].filter(Boolean).join(" · ");
