import type { BatchRequestInput } from "../api/batch/request.ts";
import type { Batch, BatchDocument, BatchEvent, BatchResult } from "../api/batch/result.ts";
import { totalsOf } from "../api/batch/totals.ts";
import { errorFromBody } from "../api/error-body.ts";
import type { TurnEvent } from "../api/prompt.ts";
import { usageOf } from "../api/usage.ts";
import { TangleError } from "../base/errors.ts";
import type { Client } from "./client.ts";
import { ACCEPT_EVENTS, readEvents, streamInterrupted } from "./events.ts";
import { isHosted } from "./hosted/fit.ts";
import { withReachableSource } from "./sandboxes.ts";

const CANCEL_GRACE_MS = 60_000;

export interface BatchOptions {
  idempotencyKey?: string;
  replayOnly?: boolean;
  onEvent(event: BatchEvent): void;
}

function batchPath(idOrKey: string): string {
  // As a part of a URL, these would name another route.
  if (/^\.{0,2}$/.test(idOrKey)) throw new TangleError("NOT_FOUND", `There is no batch "${idOrKey}"`);
  return `/v1/batches/${encodeURIComponent(idOrKey)}`;
}

/** Other servers send only Tangle's own fields. */
function completed(data: Partial<BatchResult>, success: boolean, index: number): BatchResult {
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
  private readonly results: BatchResult[] = [];

  constructor(public batch?: Batch) {}

  add({ event, data }: BatchEvent): void {
    if (event === "batch.failed" || event === "error") {
      throw errorFromBody(data, { code: "INTERNAL", message: "The batch failed" });
    }
    if (event === "task.completed" || event === "task.failed") {
      this.results.push(completed(data, event === "task.completed", this.results.length));
    } else if (event === "batch.started") {
      this.batch = { ...this.batch, ...data };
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
export const cancelsBatch = (
  { reason }: AbortSignal,
  { idempotencyKey, replayOnly }: Omit<BatchOptions, "onEvent">,
): boolean => !idempotencyKey || (!replayOnly && TangleError.from(reason).advice.details?.signal === "SIGINT");

/** Runs a batch to its end. The client's signal cancels it, and what it had finished is still returned. */
export async function runBatch(
  client: Client,
  request: BatchRequestInput,
  options: BatchOptions,
): Promise<BatchDocument> {
  const { idempotencyKey, replayOnly, onEvent } = options;
  const body = await withReachableSource(client, request, onEvent);
  const fold = new BatchFold(asRequested(request));
  const hangUp = new AbortController();
  // Closing the stream does not stop a keyed batch, and loses the last results of any.
  const cancel = (): void => {
    const giveUp = (): void => hangUp.abort(client.signal?.reason);
    const id = fold.batch?.batchId || idempotencyKey;
    setTimeout(giveUp, CANCEL_GRACE_MS).unref();
    if (id && client.signal && cancelsBatch(client.signal, options))
      client.send("POST", `${batchPath(id)}/cancel`, { signal: hangUp.signal }).catch(giveUp);
    else giveUp();
  };
  client.signal?.throwIfAborted();
  client.signal?.addEventListener("abort", cancel);
  try {
    const response = await client.send("POST", "/v1/sandboxes/batch/run", {
      body,
      query: replayOnly ? { replayOnly: 1 } : undefined,
      headers: { ...ACCEPT_EVENTS, ...(idempotencyKey && { "idempotency-key": idempotencyKey }) },
      signal: hangUp.signal,
    });
    for await (const event of readEvents<BatchEvent>(response)) {
      fold.add(event);
      onEvent(event);
    }
  } finally {
    client.signal?.removeEventListener("abort", cancel);
    hangUp.abort();
  }
  if (!fold.ended && !client.signal?.aborted && (await isHosted(client))) fold.endIfComplete();
  if (fold.ended) return fold.document();
  client.signal?.throwIfAborted();
  const key = idempotencyKey ?? fold.batch?.batchId;
  throw streamInterrupted("the batch ended", {
    nextStep: key
      ? `What has finished is kept. To go on, run the same command with --idempotency-key ${key}`
      : "Run it again.",
    fix: fold.batch?.batchId ? `tangle batch show ${fold.batch.batchId}` : undefined,
  });
}

export async function getBatch(client: Client, idOrKey: string): Promise<BatchDocument> {
  const fold = new BatchFold();
  const response = await client.send("GET", batchPath(idOrKey), { headers: ACCEPT_EVENTS });
  for await (const event of readEvents<BatchEvent>(response)) fold.add(event);
  if (fold.ended) return fold.document();
  client.signal?.throwIfAborted();
  throw streamInterrupted("the batch was read", { nextStep: "Try again." });
}

export async function listBatches(client: Client): Promise<Batch[]> {
  return (await client.json<{ batches: Batch[] }>("GET", "/v1/batches")).batches;
}

export async function deleteBatch(client: Client, idOrKey: string): Promise<string> {
  return (await client.json<{ batchId: string }>("DELETE", batchPath(idOrKey))).batchId;
}

export async function* readTranscript(
  client: Client,
  batchId: string,
  { index }: BatchResult,
): AsyncGenerator<TurnEvent> {
  const path = `${batchPath(batchId)}/results/${index}/transcript`;
  yield* readEvents<TurnEvent>(await client.send("GET", path, { headers: ACCEPT_EVENTS }));
}
