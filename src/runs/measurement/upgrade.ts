// The first format kept a measurement's results in a journal, and nothing of what it measures.
import type { LogEntry } from "../../api/run.ts";
import type { MeasurementSpec } from "../../graph/measurement.ts";
import type { FirstFormat } from "../upgrade/first-format.ts";
import { replayName } from "./progress.ts";

/** After the graphs, whose runs it takes back as its replays. */
export function upgradeMeasurements({ engine: { store }, journals, addRun }: FirstFormat): void {
  for (const [id, { entries, startedAt, endedAt }] of journals) {
    if (!id.startsWith("imp_")) continue;
    const log = (entries as { type: string; at?: string }[]).map(
      ({ type, at = endedAt, ...data }): LogEntry => ({ event: type, data, at: Date.parse(at) }),
    );
    const spec: MeasurementSpec = {
      ...{ id, arms: [], cases: [], reps: 1, seats: [], answers: [], machine: {}, concurrency: 1, fresh: false },
      about: { dataset: "", split: "train", unsealed: [] },
    };
    const status = log.at(-1)?.event === "completed" ? "completed" : "interrupted";
    addRun({ id, kind: "measurement", task: "A measurement", spec, status, createdAt: startedAt, endedAt }, log);

    const prefix = `${id}-`;
    for (const replay of store.runs.where("kind", "graph").filter(({ task }) => task.startsWith(prefix)))
      store.runs.update(replay.id, { parentId: id, name: replayName(replay.task.slice(prefix.length)) });
    for (const sandbox of store.sandboxes.all().filter(({ name, runId }) => !runId && name.startsWith(prefix)))
      store.sandboxes.update(sandbox.id, { runId: id });
  }
}
