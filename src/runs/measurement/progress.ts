// Which replays a measurement consists of, which of them its log has results for, and its report.

import { isVerdict } from "../../api/batch/names.ts";
import type { Batch, BatchDocument } from "../../api/batch/result.ts";
import { addScore, totalsOf } from "../../api/batch/totals.ts";
import type { LogEntry } from "../../api/run.ts";
import { differencesFromFirst, type Score } from "../../api/statistics.ts";
import type { SeatSpec } from "../../formats/graph/seat.ts";
import {
  type Case,
  digestOf,
  type MeasurementEvent,
  type MeasurementSpec,
  type ReplayResult,
} from "../../graph/measurement.ts";

export interface Replay {
  /** Names its result, its run and its evidence. Equal replays have the same. */
  key: string;
  arm: MeasurementSpec["arms"][number];
  case: Case;
  /** The case's place among the cases. */
  position: number;
  rep: number;
  seat?: SeatSpec;
}

/**
 * Case by case, with the arms taking turns to go first, so that a provider's bad hour falls on all alike.
 * Seats are dealt to each rep of a case and not to each arm, or an arm's lead could be its seat's.
 */
export function schedule({ arms, cases, reps, seats }: MeasurementSpec): Replay[] {
  return cases.flatMap((replayed, position) =>
    Array.from({ length: reps }, (_, at) => at + 1).flatMap((rep) => {
      const round = position + rep - 1;
      const seat = seats[round % seats.length];
      const first = round % arms.length;
      return [...arms.slice(first), ...arms.slice(0, first)].map((arm) => {
        return { key: digestOf([arm.id, replayed.digest, rep, seat]), arm, case: replayed, position, rep, seat };
      });
    }),
  );
}

export interface MeasurementShapes {
  spec: MeasurementSpec;
  /** The same measurement, perhaps with more cases or reps, or another cap. */
  input: MeasurementSpec | undefined;
  event: MeasurementEvent;
}

export interface Progress {
  createdAt: string;
  played: Map<string, ReplayResult>;
  /** Absent until it has begun. */
  began?: { fresh: boolean; hasCompleted: boolean };
}

export const begunAt = (at: number, fresh: boolean): Progress => ({
  createdAt: new Date(at).toISOString(),
  played: new Map(),
  began: { fresh, hasCompleted: false },
});

export function progressOf(history: Iterable<LogEntry<MeasurementEvent>>): Progress {
  let progress: Progress = { createdAt: new Date().toISOString(), played: new Map() };
  for (const { event, data, at } of history) {
    if (event === "began") progress = begunAt(at, data.fresh);
    else if (event === "played") progress.played.set(data.key, data);
    else if (event === "completed" && progress.began) progress.began.hasCompleted = true;
  }
  return progress;
}

/** The name of a replay's run. */
export const replayName = (key: string): string => `replay-${key}`;

export function documentOf(spec: MeasurementSpec, { createdAt, played }: Progress): BatchDocument {
  const { id, arms, cases, reps, about } = spec;
  const replays = schedule(spec);
  const byCase = Map.groupBy(replays, (replay) => replay.case).values();
  const listed = [...byCase].flatMap((own) => own.sort((a, b) => arms.indexOf(a.arm) - arms.indexOf(b.arm)));
  const results = listed.flatMap(({ key }, index) => {
    const found = played.get(key);
    return found ? { ...found.result, index } : [];
  });
  const sides = arms.map(({ id }) => ({ id, own: results.filter(({ backendId }) => backendId === id) }));
  const batch: Batch = {
    batchId: id,
    status: results.length === replays.length ? "completed" : "interrupted",
    ...{ createdAt, totalTasks: cases.length, reps, checked: true, cleanup: { mode: "release" } },
    backends: sides.map(({ id, own }) => {
      const seats = new Set(own.flatMap(({ backendType }) => backendType.split(", ")).filter(Boolean));
      return { id, type: [...seats].join(", ") || "-" };
    }),
  };
  const scores = sides.map(({ id, own }) => {
    return [id, own.filter(({ status }) => isVerdict(status)).reduce(addScore, new Map<string, Score>())] as const;
  });
  const measurement = { ...about, differences: differencesFromFirst(new Map(scores)) };
  return { ...batch, ...totalsOf(batch, results), results, measurement };
}
