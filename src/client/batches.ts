// Running a batch and reading it back. The hosted service has no runs, so there it is Tangle's own route.
import type { BatchRequestInput } from "../api/batch/request.ts";
import type { Batch, BatchDocument, BatchEvent, BatchResult } from "../api/batch/result.ts";
import { totalsOf } from "../api/batch/totals.ts";
import { errorFromBody } from "../api/error-body.ts";
import type { TurnEvent } from "../api/prompt.ts";
import type { Run, StartRunInput } from "../api/run.ts";
import { usageOf } from "../api/usage.ts";
import { TangleError } from "../base/errors.ts";
import { callForEvents, callRaw } from "./call.ts";
import type { Client } from "./client.ts";
import { readEvents, streamInterrupted } from "./events.ts";
import { isHosted } from "./hosted/fit.ts";
import { refuseRunFlags } from "./hosted/lacking.ts";
import { preferOwnRun, type RunWatcher, startRun } from "./runs.ts";
import { withReachableSource } from "./sandboxes.ts";

export interface BatchOptions extends Pick<StartRunInput, "key" | "detach" | "follow" | "name" | "project"> {
  replayOnly?: boolean;
  onStart(run: Run): void;
  onEvent(event: BatchEvent): void;
}

/** Other servers send only Tangle's own fields. */
function wholeResult(data: Partial<BatchResult>, success: boolean, index: number): BatchResult {
  const known = {
    rep: 1,
    durationMs: 0,
    retries: 0,
    response: data.resultSummary ?? "",
    usage: usageOf(),
    costUsd: null,
  };
  return { ...known, index, success, status: success ? "passed" : "failed", ...data } as BatchResult;
}

/** Gathers a batch's events into its document. */
class BatchFold {
  ended = false;
  private results: BatchResult[] = [];

  constructor(public batch?: Batch) {}

  add({ event, data }: BatchEvent): void {
    if (event === "batch.failed") throw errorFromBody(data, { code: "INTERNAL", message: "The batch failed" });
    if (event === "task.completed" || event === "task.failed") {
      this.results.push(wholeResult(data, event === "task.completed", this.results.length));
    } else if (event === "batch.started") {
      this.batch = { ...this.batch, ...data };
      // A batch that goes on after a restart sends its earlier results again.
      this.results = [];
      this.ended = false;
    } else if (event === "batch.completed" && this.batch) {
      this.batch = { ...this.batch, status: data.status ?? "completed" };
      this.ended = true;
    }
  }

  /** The hosted service documents no closing event, so its batch has ended when every execution has. */
  endIfComplete(): void {
    const batch = this.batch as Batch;
    if (this.results.length < batch.totalTasks * batch.backends.length) return;
    this.batch = { ...batch, status: "completed" };
    this.ended = true;
  }

  document(): BatchDocument {
    const batch = this.batch as Batch;
    return { ...batch, ...totalsOf(batch, this.results), results: this.results.sort((a, b) => a.index - b.index) };
  }
}

/** What is known of a batch before, or without, the server's own description. */
function asRequested({ tasks, backends, reps = 1, persistent }: BatchRequestInput): Batch {
  return {
    batchId: "",
    status: "running",
    createdAt: new Date().toISOString(),
    totalTasks: tasks.length,
    reps,
    backends: backends.map(({ id, type }) => ({ id, type })),
    checked: false,
    cleanup: { mode: persistent ? "persistent" : "release" },
  };
}

/** A keyed batch is cancelled only by its owner's Ctrl-C. A watcher, or a command that is told to end, just leaves. */
export const cancelsBatch = (reason: unknown, { key, replayOnly }: Pick<BatchOptions, "key" | "replayOnly">): boolean =>
  !key || (!replayOnly && TangleError.from(reason).advice.details?.signal === "SIGINT");

function cutShort(key: string | undefined, batchId: string | undefined): TangleError {
  const rejoinBy = key ?? batchId;
  return streamInterrupted("the batch ended", {
    nextStep: rejoinBy
      ? `What has finished is kept. To go on, run the same command with --idempotency-key ${rejoinBy}`
      : "Run it again.",
    fix: batchId ? `tangle batch show ${batchId}` : undefined,
  });
}

async function runHosted(client: Client, body: BatchRequestInput, options: BatchOptions): Promise<BatchDocument> {
  const { key, replayOnly, onEvent } = options;
  refuseRunFlags(options);
  const fold = new BatchFold(asRequested(body));
  const events = callForEvents(client, "POST /v1/sandboxes/batch/run", {
    body,
    query: replayOnly ? { replayOnly } : undefined,
    headers: key ? { "idempotency-key": key } : undefined,
  });
  for await (const event of events) {
    fold.add(event);
    onEvent(event);
  }
  if (!fold.ended && !client.signal?.aborted) fold.endIfComplete();
  if (fold.ended) return fold.document();
  client.signal?.throwIfAborted();
  throw cutShort(key, fold.batch?.batchId);
}

/**
 * Runs a batch to its end. The client's signal cancels it, and what it had finished is still returned.
 * One that is detached returns nothing, unless it had nothing left to do.
 */
export async function runBatch(
  client: Client,
  given: BatchRequestInput,
  options: BatchOptions,
): Promise<BatchDocument | undefined> {
  const { replayOnly, onStart, onEvent, ...launch } = options;
  const body = await withReachableSource(client, given, onEvent);
  if (await isHosted(client)) return runHosted(client, body, options);
  const { secrets, ...request } = body;
  const fold = new BatchFold();
  let started: Run | undefined;
  const watcher: RunWatcher<BatchEvent> = {
    cancels: (reason) => cancelsBatch(reason, options),
    onStart(run) {
      started = run;
      onStart(run);
    },
    onEvent(entry) {
      // The log of a batch that is over holds every attempt, so its stored results are read instead.
      const isReplay = started && started.status !== "running";
      if (isReplay || entry.event === "run.status") return;
      fold.add(entry);
      onEvent(entry);
    },
  };
  const start = { ...launch, kind: "batch", spec: { request, replayOnly }, secrets };
  const stopped = await startRun(client, start, watcher).catch((thrown) => {
    throw started && TangleError.from(thrown).code === "STREAM_INTERRUPTED" ? cutShort(launch.key, started.id) : thrown;
  });
  if (started?.status !== "running") return getBatch(client, stopped.id, onEvent);
  if (launch.detach) return undefined;
  if (fold.ended) return fold.document();
  throw stopped.error ? TangleError.fromWire(stopped.error) : cutShort(launch.key, stopped.id);
}

export async function getBatch(client: Client, id: string, onEvent?: BatchOptions["onEvent"]): Promise<BatchDocument> {
  const fold = new BatchFold();
  const params = { id: await preferOwnRun(client, id) };
  for await (const event of callForEvents(client, "GET /v1/batches/{id}", { params })) {
    fold.add(event);
    onEvent?.(event);
  }
  if (fold.ended) return fold.document();
  client.signal?.throwIfAborted();
  throw streamInterrupted("the batch was read", { nextStep: "Try again." });
}

export async function* readTranscript(client: Client, id: string, { index }: BatchResult): AsyncGenerator<TurnEvent> {
  const params = { id, index: String(index) };
  // A turn's `error` event is part of its transcript, so it must not be thrown.
  yield* readEvents<TurnEvent>(await callRaw(client, "GET /v1/batches/{id}/results/{index}/transcript", { params }));
}
