// One arm on one case, once: a run of its graph, and a grade.

import { isVerdict, type ResultStatus, statusOf } from "../../api/batch/names.ts";
import type { BatchResult } from "../../api/batch/result.ts";
import type { GraphReport } from "../../api/graph/report.ts";
import type { Verification } from "../../api/prompt.ts";
import type { Sandbox } from "../../api/sandbox.ts";
import { usageOf } from "../../api/usage.ts";
import { TangleError, type WireError } from "../../base/errors.ts";
import { forkSandbox } from "../../client/driving.ts";
import { deleteRun } from "../../client/graph-runs.ts";
import type { SeatWish } from "../../formats/graph/graph.ts";
import { type Bench, grade } from "../dataset/bench.ts";
import type { Case } from "../dataset/read.ts";
import { driveRun, startRun } from "../run/drive.ts";
import type { GateAnswer, Plan } from "../run/entries.ts";
import type { Watcher } from "../run/runner.ts";
import type { SeatOptions, Seats } from "../seats.ts";
import { type Arm, planFor } from "./arms.ts";
import { budgetWithin, type Spend, spendOf, wasCutShort } from "./caps.ts";
import { evidenceFolder, keepEvidence } from "./evidence.ts";

const KEPT_OUTPUT_CHARACTERS = 4000;

export interface Replay {
  /** Names its result, its run and its evidence. Equal replays have the same. */
  key: string;
  arm: Arm;
  case: Case;
  rep: number;
  seat?: SeatWish;
}

export interface Stage extends Bench {
  answers: GateAnswer[];
  seatsFor(plan: Plan, options: SeatOptions): Promise<Seats>;
}

export interface Standing {
  /** Its run so far, if an earlier command began one. */
  earlier?: GraphReport;
  left: Spend;
  base(): Promise<Sandbox>;
}

export interface Played {
  result: Omit<BatchResult, "index">;
  spend: Spend;
  runId?: string;
  /** Why it has no verdict. */
  fault?: WireError;
}

export const runName = ({ id }: Bench, key: string): string => `${id}-${key}`;

/** Nobody is asked: a gate gets the given answers in turn and then the last again, or else its first choice. */
function answering(answers: GateAnswer[], earlier: GraphReport | undefined): Watcher {
  const asked = earlier?.visits.filter(({ status }) => status === "finished").map(({ node }) => node) ?? [];
  return {
    async ask({ gate: { id, choices } }) {
      const given = answers.filter(({ gate }) => gate === id);
      const answer = given[asked.filter((gate) => gate === id).length] ?? given.at(-1);
      asked.push(id);
      return { choice: answer?.choice ?? (choices[0] as string) };
    },
  };
}

/** What kept the run from an ending of its own making. */
function faultOf(report: GraphReport, { graph }: Plan): WireError | undefined {
  const status = statusOf(report.error);
  const isOwn = status === "budget_exhausted" ? !wasCutShort(report, graph.budget) : isVerdict(status);
  return isOwn ? undefined : report.error;
}

async function runGraph(
  stage: Stage,
  replay: Replay,
  plan: Plan,
  { earlier, left, base }: Standing,
): Promise<GraphReport> {
  // Taking up a run that failed would give it a second try.
  if (earlier && !faultOf(earlier, plan)) return earlier;
  const { client, answers } = stage;
  const options = { seat: replay.seat };
  const seats = await stage.seatsFor(plan, options);
  const terms = { seats: options, budget: budgetWithin(left, plan.graph.budget, earlier?.graph.budget) };
  const watcher = answering(answers, earlier);
  if (earlier) return driveRun(client, earlier.runId, { opening: [{ type: "resumed", ...terms }], seats, watcher });
  const name = runName(stage, replay.key);
  const sandbox = await forkSandbox(client, (await base()).id, name);
  const runId = await startRun(client, { ...plan, graph: { ...plan.graph, name } }, sandbox.id, terms);
  return driveRun(client, runId, { opening: [], seats, watcher });
}

function resultOf(
  replay: Replay,
  report?: GraphReport,
  verification?: Verification,
  fault?: WireError,
): Played["result"] {
  const status: ResultStatus = verification
    ? verification.passed
      ? "passed"
      : "failed"
    : fault?.code === "BUDGET_EXHAUSTED"
      ? "budget_exhausted"
      : "errored";
  const { usage = usageOf(), costUsd = 0, durationMs = 0, visits = [], changes, ending } = report ?? {};
  const response = ending ? `${ending.reason}: ${ending.detail}`.slice(0, KEPT_OUTPUT_CHARACTERS) : "";
  const how = verification?.exitCode === null ? "timed out" : "failed";
  const unsolved = { code: "VERIFY_FAILED", message: `The hidden tests ${how}`, cause: report?.error?.message };
  const error = status === "passed" ? undefined : TangleError.fromWire(fault ?? unsolved);
  return {
    ...{ taskId: replay.case.id, backendId: replay.arm.id, rep: replay.rep },
    backendType: [...new Set(visits.flatMap(({ seat }) => seat ?? []))].join(", "),
    ...{ success: status === "passed", status, durationMs, retries: 0, response, usage, costUsd },
    ...{ error: error?.summary, errorCode: error?.code },
    changes: changes && {
      id: replay.key,
      files: changes.files.length,
      additions: changes.additions,
      deletions: changes.deletions,
    },
    verification: verification && { ...verification, output: verification.output.slice(-KEPT_OUTPUT_CHARACTERS) },
  };
}

/** The files are graded however the graph ended, unless something outside it got in the way. */
export async function playReplay(stage: Stage, replay: Replay, standing: Standing): Promise<Played> {
  const { client } = stage;
  let report = standing.earlier;
  let verification: Verification | undefined;
  let fault: WireError | undefined;
  try {
    const plan = { ...(await planFor(replay.arm, replay.case, client.signal)), runtime: stage.machine.runtime };
    report = await runGraph(stage, replay, plan, standing);
    fault = faultOf(report, plan);
    await keepEvidence(client, evidenceFolder(stage.id), replay.key, report);
    if (!fault && report.changes) verification = await grade(client, replay.case, report.changes);
  } catch (thrown) {
    fault = TangleError.from(thrown).toWire();
  }
  client.signal?.throwIfAborted();
  const spend = report ? spendOf(report) : { tokens: 0, usd: 0 };
  return { result: resultOf(replay, report, verification, fault), spend, runId: report?.runId, fault };
}

/** A run with no verdict is kept if it was paid for, so that it can go on. */
export async function releaseRun({ client }: Bench, { runId, fault, result }: Played): Promise<void> {
  if (runId && (!fault || result.usage.totalTokens === 0)) await deleteRun(client, runId);
}
