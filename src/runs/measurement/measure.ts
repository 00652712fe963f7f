// Playing the replays that have no verdict yet. A replay is one arm on one case: a run of its graph, and a grade.

import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import * as v from "valibot";
import { isVerdict, type ResultStatus, statusOf } from "../../api/batch/names.ts";
import type { Budget } from "../../api/budget.ts";
import type { GraphReport } from "../../api/graph/report.ts";
import { CreateSandbox } from "../../api/sandbox.ts";
import { usageOf } from "../../api/usage.ts";
import type { Verification } from "../../api/verification.ts";
import { mapBounded } from "../../base/bounded.ts";
import { TangleError, type WireError } from "../../base/errors.ts";
import { measurementFolder } from "../../base/local-engine.ts";
import { LIMITS } from "../../base/names.ts";
import { verifyChanges } from "../../engine/checks/verify.ts";
import type { Context } from "../../engine/engine.ts";
import { prepareTemplate } from "../../engine/sandboxes/create.ts";
import { findChanges } from "../../engine/store/changes.ts";
import type { RunRecord } from "../../engine/store/runs.ts";
import type { SandboxTemplate } from "../../engine/store/templates.ts";
import type { GraphBudget } from "../../formats/graph/graph.ts";
import { type Case, type ReplayResult, type Spend, sandboxFor } from "../../graph/measurement.ts";
import type { Plan, Terms } from "../../graph/run/request.ts";
import { patchOf } from "../../workspace/changes/store.ts";
import { checkWithHiddenTests } from "../../workspace/protect/hidden-tests.ts";
import { removeTree } from "../../workspace/tree/remove.ts";
import { reportGraph, withBaseCommit } from "../graph/records.ts";
import type { ActiveRun } from "../kind.ts";
import { historyOf, sizeOf } from "../records.ts";
import {
  begunAt,
  type MeasurementShapes,
  type Progress,
  progressOf,
  type Replay,
  replayName,
  schedule,
} from "./progress.ts";

function spendOf(report: GraphReport | undefined): Spend {
  const { tokens = 0, usd = 0 } = report?.budget?.spent ?? {};
  return { tokens, usd };
}

/**
 * Under a cap, replays go one at a time, each on its graph's budget or what is left if that is less.
 * A resumed run cannot drop a dollar cap that it had, so it then gets the highest one allowed.
 */
function budgetWithin(left: Spend, own: GraphBudget, earlier: GraphBudget | undefined): Partial<GraphBudget> {
  const maxUsd = Math.min(left.usd, own.maxUsd ?? (earlier?.maxUsd ? LIMITS.budgetUsd : Infinity));
  const maxTokens = Math.min(left.tokens, own.maxTokens ?? Infinity);
  return { ...(Number.isFinite(maxTokens) && { maxTokens }), ...(Number.isFinite(maxUsd) && { maxUsd }) };
}

/** The run met the measurement's cap, which says nothing of the arm, and not a cap of its own. */
function metMeasurementCap({ error, budget }: GraphReport, own: GraphBudget): boolean {
  // Those with `raise` are caps on visits and time.
  if (error?.code !== "BUDGET_EXHAUSTED" || error.details?.raise || !budget) return false;
  const { total, spent } = budget;
  const [tokens, usd] = [total.tokens ?? Infinity, total.usd ?? Infinity];
  const [tokensLowered, usdLowered] = [tokens < (own.maxTokens ?? Infinity), usd < (own.maxUsd ?? LIMITS.budgetUsd)];
  if (spent.tokens === 0) return tokensLowered || usdLowered;
  return spent.usd / usd > spent.tokens / tokens ? usdLowered : tokensLowered;
}

const KEPT_OUTPUT_CHARACTERS = 4000;

type Measurement = ActiveRun<MeasurementShapes>;

interface ReplayStart {
  /** Its run so far, if an earlier attempt began one. */
  earlier?: GraphReport;
  left: Spend;
  template(): Promise<SandboxTemplate>;
}

/** `fault` says why it has no verdict. */
type Played = ReplayResult & { runId?: string; fault?: WireError };

const reportOf = (context: Context, record: RunRecord): GraphReport =>
  reportGraph(context, record, historyOf(context.home, record.id));

/** An error that is not the arm's doing, such as an outage or the measurement's cap. The replay then has no verdict. */
function faultOf(report: GraphReport, { graph }: Plan): WireError | undefined {
  const status = statusOf(report.error);
  const isOwn = status === "budget_exhausted" ? !metMeasurementCap(report, graph.budget) : isVerdict(status);
  return isOwn ? undefined : report.error;
}

async function runGraph(run: Measurement, replay: Replay, plan: Plan, start: ReplayStart): Promise<GraphReport> {
  const { context, record, children } = run;
  const { earlier, left, template } = start;
  // Resuming a run that failed would give it a second try.
  if (earlier && !faultOf(earlier, plan)) return earlier;
  const terms: Terms = {
    seats: { seat: replay.seat },
    budget: budgetWithin(left, plan.graph.budget, earlier?.graph.budget),
    defaultAnswers: record.spec.answers,
  };
  if (earlier) return reportOf(context, await children.resume(earlier.runId, { input: { terms } }));
  const request = { kind: "graph", name: replayName(replay.key), spec: { plan, terms } };
  return reportOf(context, await children.start(request, await template()));
}

/** A replay's run is deleted once it is graded, so what reports show of it is kept in files. */
async function keepEvidence({ context, record }: Measurement, key: string, report: GraphReport): Promise<void> {
  const folder = measurementFolder(context.home, record.id);
  const kept = report.changes && findChanges(context, report.changes.id);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await writeFile(join(folder, `${key}.patch`), kept ? patchOf(kept.snapshot, kept.changes) : "");
  await writeFile(join(folder, `${key}.json`), JSON.stringify(report));
}

function resultOf(
  replay: Replay,
  report?: GraphReport,
  verification?: Verification,
  fault?: WireError,
): Played["result"] {
  let status: ResultStatus = fault?.code === "BUDGET_EXHAUSTED" ? "budget_exhausted" : "errored";
  if (verification) status = verification.passed ? "passed" : "failed";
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
    changes: changes && { id: replay.key, ...sizeOf(changes) },
    verification: verification && { ...verification, output: verification.output.slice(-KEPT_OUTPUT_CHARACTERS) },
  };
}

/** The files are graded however the graph ended, unless something outside it got in the way. */
async function playReplay(run: Measurement, replay: Replay, start: ReplayStart): Promise<Played> {
  const { context, record } = run;
  let report = start.earlier;
  let verification: Verification | undefined;
  let fault: WireError | undefined;
  try {
    const plan = { ...(replay.arm.plans[replay.position] as Plan), runtime: record.spec.machine.runtime };
    report = await runGraph(run, replay, plan, start);
    fault = faultOf(report, plan);
    await keepEvidence(run, replay.key, report);
    if (!fault && report.changes) {
      const template = withBaseCommit(context.store.runs.get(report.runId)?.template as SandboxTemplate);
      const check = await checkWithHiddenTests(replay.case);
      verification = await verifyChanges(context, template, report.changes, check);
    }
  } catch (thrown) {
    fault = TangleError.from(thrown).toWire();
  }
  context.signal.throwIfAborted();
  const spend = spendOf(report);
  return { key: replay.key, result: resultOf(replay, report, verification, fault), spend, runId: report?.runId, fault };
}

/** Faults on this many cases with no verdict between are an outage, which the other cases would meet too. */
const FAULTY_CASES = 3;

interface ProgressAndRuns extends Progress {
  /** By key, the replays' runs that have no verdict yet. */
  open: Map<string, GraphReport>;
}

const hasVerdict = ({ played }: Progress, key: string): boolean =>
  isVerdict(played.get(key)?.result.status ?? "errored");

/** What earlier attempts did. It deletes the replays' runs that cannot go on, and with --fresh forgets everything. */
async function loadProgress(run: Measurement): Promise<ProgressAndRuns> {
  const { context, record, children } = run;
  const { fresh } = record.spec;
  const earlier = progressOf(run.history());
  // The same --fresh command, run again after an interruption, goes on with the measurement that it began.
  const continuesFreshStart = earlier.began?.fresh && !earlier.began.hasCompleted;
  const restarts = !earlier.began || (fresh && !continuesFreshStart);
  const open = new Map<string, GraphReport>();
  for (const child of context.store.runs.where("parentId", record.id)) {
    const key = child.name?.slice(replayName("").length) ?? "";
    const hasBegun = context.store.runResults.latest("runId", child.id) || context.ledger.has(child.id);
    if (restarts || !hasBegun || hasVerdict(earlier, key)) await children.remove(child.id);
    else open.set(key, reportOf(context, child));
  }
  if (!restarts) return { ...earlier, open };
  run.log({ event: "began", data: { fresh } });
  await removeTree(measurementFolder(context.home, record.id));
  return { ...begunAt(Date.now(), fresh), open };
}

/** What the cap leaves for one replay, once the others' spend is taken off. */
function leftFor(key: string, { maxTokens = Infinity, maxUsd = Infinity }: Budget, progress: ProgressAndRuns): Spend {
  const spends = new Map([...progress.played].map(([other, { spend }]) => [other, spend]));
  for (const [other, report] of progress.open) spends.set(other, spendOf(report));
  spends.delete(key);
  const total = (unit: keyof Spend): number => spends.values().reduce((sum, spend) => sum + spend[unit], 0);
  return { tokens: maxTokens - total("tokens"), usd: maxUsd - total("usd") };
}

/** Gives the reason if some replay is left with no verdict. */
export async function measure(run: Measurement): Promise<TangleError | undefined> {
  const { context, record, children } = run;
  const { concurrency, machine, cap = {} } = record.spec;
  const progress = await loadProgress(run);
  const due = schedule(record.spec).filter(({ key }) => !hasVerdict(progress, key));
  run.log({ event: "due", data: { count: due.length } });
  const templates = new Map<Case, Promise<SandboxTemplate>>();
  const faulty = new Set<Case>();
  let fault: TangleError | undefined;
  let halt: TangleError | undefined;

  /** Each case is set up once, for all of its replays. */
  function templateOf(replayed: Case): Promise<SandboxTemplate> {
    const request = v.parse(CreateSandbox, sandboxFor(replayed, machine));
    return templates.getOrInsertComputed(replayed, () => prepareTemplate(context, request, run.progress));
  }

  async function play(replay: Replay): Promise<void> {
    const { key } = replay;
    const left = leftFor(key, cap, progress);
    if (left.tokens < 1 || left.usd <= 0) throw new TangleError("BUDGET_EXHAUSTED", "The budget ran out");
    const start = { earlier: progress.open.get(key), left, template: () => templateOf(replay.case) };
    const { runId, fault: own, ...played } = await playReplay(run, replay, start);
    run.log({ event: "played", data: played });
    progress.played.set(key, played);
    progress.open.delete(key);
    // A run with no verdict is kept if it was paid for, so that it can go on.
    if (runId && (!own || played.result.usage.totalTokens === 0)) await children.remove(runId);
    if (!own) return faulty.clear();
    fault = TangleError.fromWire(own);
    if (played.result.status === "budget_exhausted" || faulty.add(replay.case).size >= FAULTY_CASES) throw fault;
  }

  await mapBounded(due, concurrency, async (replay) => {
    if (halt) return;
    await play(replay).catch((thrown) => {
      halt ??= TangleError.from(context.signal.reason ?? thrown);
    });
  });
  if (!halt && !fault) run.log({ event: "completed", data: {} });
  return halt ?? fault;
}
