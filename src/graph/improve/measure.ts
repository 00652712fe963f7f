// Playing the replays that have no verdict yet.

import type { Budget } from "../../api/budget.ts";
import type { Sandbox } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { openJournal } from "../../client/driving.ts";
import { clearBench, discard, setUpCase } from "../dataset/bench.ts";
import type { Case } from "../dataset/read.ts";
import { leftOf, type Spend, spendOf } from "./caps.ts";
import { type Entry, hasVerdict, type Progress, takeUp } from "./record.ts";
import { type Played, playReplay, type Replay, releaseRun, type Stage } from "./replay.ts";

/** Faults on this many cases with no verdict between are an outage, which the other cases would meet too. */
const FAULTY_CASES = 3;

export interface Measuring {
  replays: Replay[];
  concurrency: number;
  cap?: Budget;
  fresh: boolean;
  onStart(due: number): void;
  onResult(result: Played["result"]): void;
}

export interface Measured extends Pick<Progress, "createdAt" | "played"> {
  /** Why some replay has no verdict. */
  fault?: TangleError;
}

/** Each case is set up once, for all of its replays, and removed after the last. */
function sharedBases(
  stage: Stage,
  due: Replay[],
): { of(replay: Replay): Promise<Sandbox>; release(replay: Replay): Promise<void> } {
  const bases = new Map<Case, Promise<Sandbox>>();
  const users = Map.groupBy(due, (replay) => replay.case);
  return {
    of({ case: replayed }) {
      if (!bases.has(replayed)) bases.set(replayed, setUpCase(stage, replayed));
      return bases.get(replayed) as Promise<Sandbox>;
    },
    async release({ case: replayed }) {
      users.get(replayed)?.pop();
      if (users.get(replayed)?.length) return;
      const base = await bases.get(replayed)?.catch(() => undefined);
      if (base) await discard(stage, base);
    },
  };
}

function spentBesides(key: string, { played, open }: Progress): Spend[] {
  const spends = new Map([...played].map(([other, { spend }]) => [other, spend]));
  for (const [other, report] of open) spends.set(other, spendOf(report));
  spends.delete(key);
  return [...spends.values()];
}

/** Refused while another process has the same measurement. */
export async function measure(stage: Stage, measuring: Measuring): Promise<Measured> {
  const { replays, concurrency, cap = {}, fresh } = measuring;
  using journal = await openJournal<Entry>(stage.client, stage.id);
  await clearBench(stage);
  const progress = await takeUp(stage, journal, fresh);
  const due = replays.filter(({ key }) => !hasVerdict(progress, key));
  measuring.onStart(due.length);
  const bases = sharedBases(stage, due);
  const faulty = new Set<Case>();
  let fault: TangleError | undefined;
  let halt: TangleError | undefined;

  async function play(replay: Replay): Promise<void> {
    const { key } = replay;
    const left = leftOf(cap, spentBesides(key, progress));
    if (left.tokens < 1 || left.usd <= 0) throw new TangleError("BUDGET_EXHAUSTED", "The budget ran out");
    const played = await playReplay(stage, replay, {
      earlier: progress.open.get(key),
      left,
      base: () => bases.of(replay),
    });
    const { result, spend } = played;
    await journal.append({ type: "played", key, result, spend });
    progress.played.set(key, played);
    progress.open.delete(key);
    measuring.onResult(result);
    await releaseRun(stage, played);
    await bases.release(replay);
    if (!played.fault) return faulty.clear();
    fault = TangleError.fromWire(played.fault);
    if (result.status === "budget_exhausted" || faulty.add(replay.case).size >= FAULTY_CASES) throw fault;
  }

  const queue = due.values();
  async function work(): Promise<void> {
    for (const replay of queue) {
      if (halt) return;
      await play(replay).catch((thrown) => {
        halt ??= TangleError.from(stage.client.signal?.reason ?? thrown);
      });
    }
  }
  await Promise.all(Array.from({ length: concurrency }, work));
  // If the engine is lost, the next command does this.
  await clearBench(stage).catch(() => {});
  if (!halt && !fault) await journal.append({ type: "completed" });
  return { ...progress, fault: halt ?? fault };
}
