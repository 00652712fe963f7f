// A measurement as a batch, whose statistics, tables and reports it shares.
import { isVerdict } from "../../api/batch/names.ts";
import type { Batch, BatchDocument } from "../../api/batch/result.ts";
import { addScore, totalsOf } from "../../api/batch/totals.ts";
import { differencesFromFirst, type Score } from "../../api/statistics.ts";
import type { MeasurementSpec } from "../../graph/measurement.ts";
import type { Progress } from "./progress.ts";
import { schedule } from "./schedule.ts";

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
