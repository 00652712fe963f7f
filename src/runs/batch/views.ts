// Batches as Tangle's route and `tangle batch` see them.
import type { Batch, BatchEvent } from "../../api/batch/result.ts";
import type { LogEntry } from "../../api/run.ts";
import { TangleError } from "../../base/errors.ts";
import type { Store } from "../../engine/store/store.ts";
import { findRun } from "../records.ts";
import type { Attachment, Runs } from "../runs.ts";
import { describeBatch, storedEvents } from "./records.ts";

export function findBatch(store: Store, runs: Pick<Runs, "current">, wanted: string): Batch {
  const missing = new TangleError("NOT_FOUND", `There is no batch ${wanted}`, { fix: "tangle batch list" });
  const record = findRun(store, wanted, missing);
  if (record.kind !== "batch") throw missing;
  return describeBatch(runs.current(record));
}

/** Leaves out those that failed in their set-up, before they began. */
export const listBatches = (store: Store, runs: Pick<Runs, "current">): Batch[] =>
  store.runs
    .where("kind", "batch")
    .filter(({ status, template }) => status !== "failed" || template?.dependencies)
    .map((record) => describeBatch(runs.current(record)));

/** A run's log in the shapes of Tangle's batch stream. One that is over is replayed from its results. */
export async function* batchEvents(
  store: Store,
  { record, log, offset, stopped }: Attachment,
): AsyncGenerator<BatchEvent> {
  if (record.status !== "running") return yield* storedEvents(store, describeBatch(record));
  let last: BatchEvent["event"] | undefined;
  let hasBegun = false;
  for await (const [entry] of log.followFrom(offset)) {
    const { at, ...event } = entry as LogEntry<BatchEvent>;
    if (event.event === "run.status") continue;
    last = event.event;
    hasBegun ||= last === "batch.started";
    yield event;
  }
  const { error } = await stopped;
  if (!error || last === "batch.completed") return;
  if (!hasBegun) throw TangleError.fromWire(error);
  yield { event: "batch.failed", data: { error } };
}
