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

interface Standings extends Progress {
  /** By key, the replays' runs that have no verdict yet. */
  open: Map<string, GraphReport>;
}

const hasVerdict = ({ played }: Progress, key: string): boolean =>
  isVerdict(played.get(key)?.result.status ?? "errored");

/** What earlier attempts did, less what is to be forgotten. */
async function standingsOf(run: ActiveRun<MeasurementShapes>): Promise<Standings> {
  const { context, record, children } = run;
  const { fresh } = record.spec;
  const earlier = progressOf(run.history());
  const restarts = !earlier.began || (fresh && (!earlier.began.fresh || earlier.began.hasCompleted));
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

function spentBesides(key: string, { played, open }: Standings): Spend[] {
  const spends = new Map([...played].map(([other, { spend }]) => [other, spend]));
  for (const [other, report] of open) spends.set(other, spendOf(report));
  spends.delete(key);
  return [...spends.values()];
}

/** Gives the reason if some replay is left with no verdict. */
export async function measure(run: ActiveRun<MeasurementShapes>): Promise<TangleError | undefined> {
  const { context, record, children } = run;
  const { concurrency, machine, cap = {} } = record.spec;
  const standings = await standingsOf(run);
  const due = schedule(record.spec).filter(({ key }) => !hasVerdict(standings, key));
  run.log({ event: "due", data: { count: due.length } });
  const templates = new Map<Case, Promise<SandboxTemplate>>();
  const faulty = new Set<Case>();
  let fault: TangleError | undefined;
  let halt: TangleError | undefined;

  /** Each case is set up once, for all of its replays. */
  function templateOf(replayed: Case): Promise<SandboxTemplate> {
    const request = v.parse(CreateSandbox, sandboxFor(replayed, machine));
    if (!templates.has(replayed)) templates.set(replayed, prepareTemplate(context, request, run.progress));
    return templates.get(replayed) as Promise<SandboxTemplate>;
  }

  async function play(replay: Replay): Promise<void> {
    const { key } = replay;
    const left = leftOf(cap, spentBesides(key, standings));
    if (left.tokens < 1 || left.usd <= 0) throw new TangleError("BUDGET_EXHAUSTED", "The budget ran out");
    const standing = { earlier: standings.open.get(key), left, template: () => templateOf(replay.case) };
    const { runId, fault: own, ...played } = await playReplay(run, replay, standing);
    run.log({ event: "played", data: played });
    standings.played.set(key, played);
    standings.open.delete(key);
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
