// Playing the replays that have no verdict yet.
import * as v from "valibot";
import { isVerdict } from "../../api/batch/names.ts";
import type { GraphReport } from "../../api/graph/report.ts";
import { CreateSandbox } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { measurementFolder } from "../../base/local-engine.ts";
import { prepareTemplate } from "../../engine/sandboxes/create.ts";
import type { SandboxTemplate } from "../../engine/store/templates.ts";
import { type Case, type Spend, sandboxFor } from "../../graph/measurement.ts";
import { removeTree } from "../../workspace/tree/remove.ts";
import type { ActiveRun } from "../kind.ts";
import {
  begunAt,
  type MeasurementShapes,
  type Progress,
  progressOf,
  type Replay,
  replayName,
  schedule,
} from "./progress.ts";
import { leftOf, playReplay, reportOf, spendOf } from "./replay.ts";

/** Faults on this many cases with no verdict between are an outage, which the other cases would meet too. */
const FAULTY_CASES = 3;

interface ProgressAndRuns extends Progress {
  /** By key, the replays' runs that have no verdict yet. */
  open: Map<string, GraphReport>;
}

const hasVerdict = ({ played }: Progress, key: string): boolean =>
  isVerdict(played.get(key)?.result.status ?? "errored");

/** What earlier attempts did. It deletes the replays' runs that cannot go on, and with --fresh forgets everything. */
async function loadProgress(run: ActiveRun<MeasurementShapes>): Promise<ProgressAndRuns> {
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

function spentBesides(key: string, { played, open }: ProgressAndRuns): Spend[] {
  const spends = new Map([...played].map(([other, { spend }]) => [other, spend]));
  for (const [other, report] of open) spends.set(other, spendOf(report));
  spends.delete(key);
  return [...spends.values()];
}

/** Gives the reason if some replay is left with no verdict. */
export async function measure(run: ActiveRun<MeasurementShapes>): Promise<TangleError | undefined> {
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
    const left = leftOf(cap, spentBesides(key, progress));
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

  const queue = due.values();
  async function work(): Promise<void> {
    for (const replay of queue) {
      if (halt) return;
      await play(replay).catch((thrown) => {
        halt ??= TangleError.from(context.signal.reason ?? thrown);
      });
    }
  }
  await Promise.all(Array.from({ length: concurrency }, work));
  if (!halt && !fault) run.log({ event: "completed", data: {} });
  return halt ?? fault;
}
