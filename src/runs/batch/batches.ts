import { join } from "node:path";
import type { BatchRequest } from "../../api/batch/request.ts";
import type { Batch, BatchEvent } from "../../api/batch/result.ts";
import { TangleError } from "../../base/errors.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import type { Progress } from "../../drivers/driver.ts";
import type { Context } from "../../engine/engine.ts";
import { EventLog } from "../../engine/event-log.ts";
import { awaitsCheck } from "./attempt.ts";
import { checkBackends, fingerprintOf, prepareBatch } from "./prepare.ts";
import { assignmentsOf, type BatchRecord, batchesFolder, closingEvent, lookUpBatch, storedEvents } from "./records.ts";
import { isOutstanding, runBatch } from "./run.ts";

interface LiveBatch {
  /** A server's users may choose the same key. */
  home: string;
  reuseKey?: string;
  journal: EventLog<BatchEvent>;
  cancel: AbortController;
  ended: Promise<unknown>;
}

export interface Custody {
  idempotencyKey?: string;
  replayOnly: boolean;
}

type Events = AsyncIterable<BatchEvent> | Iterable<BatchEvent>;

const live = new Map<string, LiveBatch>();

/** A batch is stored as interrupted until it ends, so a crash needs no tidying. */
export const describeBatch = ({ id, batch }: BatchRecord): Batch =>
  live.has(id) ? { ...batch, status: "running" } : batch;

export async function cancelBatch(id: string, cause: string): Promise<boolean> {
  const running = live.get(id);
  running?.cancel.abort(new TangleError("CANCELLED", "The batch was cancelled", { cause }));
  await running?.ended;
  return running !== undefined;
}

async function removeSandboxes(
  { store, pool, caller }: Context,
  batchId: string,
  keep?: (sandboxId: string) => boolean,
): Promise<void> {
  for (const sandbox of store.sandboxes.where("batchId", batchId))
    if (!keep?.(sandbox.id)) await pool.remove(sandbox, caller);
}

export async function deleteBatch(context: Context, { id }: BatchRecord): Promise<void> {
  const { store, home } = context;
  await cancelBatch(id, "it was deleted");
  await removeSandboxes(context, id);
  const folder = join(batchesFolder(home), id);
  store.transaction(() => {
    store.batches.delete(id);
    store.budgets.delete(id);
    store.results.deleteWhere("batchId", id);
    store.changes.deleteWhere("sandboxId", id);
    store.folders.record(folder);
  });
  await store.folders.remove(folder);
}

function checkSandboxesAreFree({ home }: Context, { reuseKey }: BatchRequest): void {
  const [other] = [...live].find(([, batch]) => reuseKey && batch.home === home && batch.reuseKey === reuseKey) ?? [];
  if (other)
    throw new TangleError("IN_PROGRESS", `Batch ${other} is working in the sandboxes of that reuse key`, {
      nextStep: "Wait for it to end.",
    });
}

function start(context: Context, record: BatchRecord, request: BatchRequest, rerun: boolean): LiveBatch {
  const { store, work, home, ledger } = context;
  const { id } = record;
  checkSandboxesAreFree(context, request);
  const cancel = new AbortController();
  const journal = new EventLog<BatchEvent>(join(batchesFolder(home), id, "events.jsonl")).open();
  const emit = (event: BatchEvent): void => journal.append(event);

  async function conduct(): Promise<void> {
    store.batches.update(id, { batch: { ...record.batch, status: "interrupted", counts: undefined } });
    emit({ event: "batch.started", data: { ...record.batch, status: "running", counts: undefined } });
    const signal = AbortSignal.any([cancel.signal, work.signal]);
    if (request.budget) ledger.open({ id }, request.budget);
    await runBatch({ ...context, signal, budgetId: ledger.has(id) ? id : undefined }, { record, request, rerun, emit });
    work.signal.throwIfAborted();
    await removeSandboxes(context, id, (sandboxId) =>
      awaitsCheck(store.executions.latest("sandboxId", sandboxId)),
    ).catch(() => {});
    const status = cancel.signal.aborted ? "cancelled" : "completed";
    const closing = closingEvent(store, { ...record.batch, status });
    store.batches.update(id, { batch: { ...record.batch, status, counts: closing.data.counts } });
    emit(closing);
  }

  const ended = conduct()
    .catch((thrown) => emit({ event: "batch.failed", data: { error: TangleError.from(thrown).toWire() } }))
    .finally(() => {
      live.delete(id);
      journal.close();
    });
  const running = { home, reuseKey: request.reuseKey, journal, cancel, ended: work.track(ended) };
  live.set(id, running);
  return running;
}

/** The batch that the key names, if any. Refuses another request under its key, or a replay of nothing. */
export function checkCustody(
  { store }: Context,
  request: BatchRequest,
  { idempotencyKey, replayOnly }: Custody,
): BatchRecord | undefined {
  const record = idempotencyKey ? lookUpBatch(store, idempotencyKey) : undefined;
  if (!record && replayOnly) {
    throw new TangleError("NOT_FOUND", "There is no batch with that idempotency key to replay", {
      nextStep: "Leave out --replay-only to start it.",
      fix: "tangle batch list",
    });
  }
  if (!record || record.fingerprint === fingerprintOf(request)) return record;
  throw new TangleError("CONFLICT", "That idempotency key belongs to a different batch", {
    cause: `the tasks, backends or options differ from those of ${record.id}`,
    nextStep: "Send the same request, or use a new key.",
    fix: `tangle batch show ${record.id}`,
  });
}

async function rejoin(
  context: Context,
  record: BatchRecord,
  request: BatchRequest,
  { replayOnly }: Custody,
): Promise<Events> {
  const { store } = context;
  const running = live.get(record.id);
  if (running) return running.journal.follow();
  const hasWork = assignmentsOf(request).some(({ index }) =>
    isOutstanding(store.results.get(`${record.id}/${index}`), !replayOnly),
  );
  if (!hasWork && record.batch.status !== "interrupted") return storedEvents(store, record.batch);
  if (hasWork) await checkBackends(context, request);
  return start(context, record, request, !replayOnly).journal.follow();
}

/** Starts, joins or replays a batch. Without a key it is cancelled when its client goes. */
export async function openBatch(
  client: Context,
  request: BatchRequest,
  custody: Custody,
  progress: Progress,
): Promise<Events> {
  const { idempotencyKey } = custody;
  const context = idempotencyKey ? { ...client, signal: client.work.signal } : client;
  const begin = async (): Promise<Events> => {
    const earlier = checkCustody(context, request, custody);
    if (earlier) {
      await progress.step(
        `That key is batch ${earlier.id}, on the files of ${earlier.batch.createdAt}: what has a verdict is not run again`,
      );
      return rejoin(context, earlier, request, custody);
    }
    checkSandboxesAreFree(context, request);
    const record = await prepareBatch(context, request, progress, idempotencyKey);
    const { journal } = start(context, record, request, true);
    if (!idempotencyKey) client.signal.addEventListener("abort", () => cancelBatch(record.id, "its client went away"));
    return journal.follow();
  };
  return idempotencyKey ? oneAtATime(`batch ${idempotencyKey} in ${client.home}`, begin) : begin();
}
