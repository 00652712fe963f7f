// What a measurement has got done: its log, folded.
import type { LogEntry } from "../../api/run.ts";
import type { MeasurementEvent, MeasurementSpec, ReplayResult } from "../../graph/measurement.ts";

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
