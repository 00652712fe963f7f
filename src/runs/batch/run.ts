import { setTimeout as sleep } from "node:timers/promises";
import { isVerdict, statusOf } from "../../api/batch/names.ts";
import type { BatchRequest } from "../../api/batch/request.ts";
import type { BatchEvent } from "../../api/batch/result.ts";
import type { TangleError } from "../../base/errors.ts";
import { driverFor } from "../../drivers/registry.ts";
import type { Context } from "../../engine/engine.ts";
import { type Attempt, runAttempt, settle } from "./attempt.ts";
import { type Assignment, assignmentsOf, type BatchRecord, type ResultRecord, resultEvent } from "./records.ts";
import { Throttle, usualConcurrency } from "./throttle.ts";

const MAX_RETRIES = 2;
/** A cluster loses pods and runs out of room in its ordinary working. */
const MAX_CLUSTER_RETRIES = 5;
const FIRST_RETRY_MS = 1000;
const MAX_WARNINGS = 20;
/** After one of these, no other execution on that backend can work either. */
const HOPELESS =
  /^(PROVIDER_(AUTH|BILLING)|(MODEL|PRICE)_UNKNOWN|HARNESS_\w+|CREDENTIALS_MISSING|UNSUPPORTED|DISK_FULL)$/;

export interface BatchRun {
  record: BatchRecord;
  request: BatchRequest;
  /** Also run again what ended with no verdict. */
  rerun: boolean;
  emit(event: BatchEvent): void;
}

const isTransient = (error: TangleError | undefined): boolean =>
  statusOf(error) === "errored" && (Boolean(error?.retryable) || error?.code === "RUNTIME_UNAVAILABLE");

function retriesAfter(error: TangleError | undefined): number {
  const { podLost, noRoom } = error?.advice.details ?? {};
  if (podLost || noRoom) return MAX_CLUSTER_RETRIES;
  return isTransient(error) ? MAX_RETRIES : 0;
}

export const isOutstanding = (earlier: ResultRecord | undefined, rerun: boolean): boolean =>
  !earlier || Boolean(earlier.unfinished) || (rerun && !isVerdict(earlier.result.status));

/** Gives every assignment a result. A cancelled batch marks the rest cancelled; a stopping engine leaves them to do. */
export async function runBatch(context: Context, { record, request, rerun, emit }: BatchRun): Promise<void> {
  const { store, signal, work } = context;
  // An execution's check takes a sandbox beside its own.
  const places = Math.max(1, Math.floor((context.remote?.maxSandboxes ?? Number.POSITIVE_INFINITY) / 2));
  const usual = await driverFor(record.template.runtime).concurrency?.(context.remote?.serverHome ?? context.home);
  const throttle = new Throttle(Math.min(request.concurrency ?? usual ?? usualConcurrency(), places));
  const hopeless = new Map<string, TangleError>();
  const warned = new Set<string>();
  const warn = (message: string): void => {
    if (!warned.has(message) && warned.size < MAX_WARNINGS) emit({ event: "warning", data: { message } });
    if (warned.size < MAX_WARNINGS) warned.add(message);
  };
  for (const message of record.template.warnings ?? []) warn(message);

  async function carryOut(
    assignment: Assignment,
    earlier: ResultRecord | undefined,
    slowDown: () => boolean,
  ): Promise<void> {
    const { key, backend } = assignment;
    const onWarning = (code: string, message: string): void => {
      if (code !== "PROVIDER_RATE_LIMITED") warn(`${backend.id}: ${message}`);
      else if (slowDown())
        warn(`The provider is limiting requests, so only ${throttle.limit} will run at once for now`);
    };
    const attempt: Attempt = { ...assignment, record, request, earlier, onWarning };
    for (let retries = 0; ; retries++) {
      const obstacle = signal.aborted ? (signal.reason as TangleError) : hopeless.get(backend.id);
      if (!obstacle && retries === 0) emit({ event: "task.started", data: key });
      const outcome = obstacle ? { error: obstacle, durationMs: 0 } : await runAttempt(context, attempt);
      const { error } = outcome;
      const again = !obstacle && retries < retriesAfter(error);
      const stopping = work.signal.aborted && statusOf(error) === "cancelled";
      attempt.earlier = await settle(context, attempt, outcome, again || stopping);
      // A budget that cannot cover a first call cannot cover any.
      const broke = error?.code === "BUDGET_EXHAUSTED" && attempt.earlier.result.usage.totalTokens === 0;
      if (error && (broke || HOPELESS.test(error.code))) hopeless.set(backend.id, error);
      if (!error || !again) return emit(resultEvent(attempt.earlier.result));
      if (error.code === "PROVIDER_RATE_LIMITED") onWarning(error.code, error.message);
      if (error.advice.details?.noRoom && slowDown())
        warn(`The cluster is full, so only ${throttle.limit} will run at once for now`);
      emit({ event: "task.retry", data: { ...key, attempt: retries + 2, error: error.summary } });
      await sleep(FIRST_RETRY_MS * 2 ** retries, undefined, { signal }).catch(() => {});
    }
  }

  const earlierOf = ({ index }: Assignment): ResultRecord | undefined => store.results.get(`${record.id}/${index}`);
  for (const assignment of assignmentsOf(request)) {
    const earlier = earlierOf(assignment);
    if (earlier && !isOutstanding(earlier, rerun)) emit(resultEvent(earlier.result));
  }
  const failures: unknown[] = [];
  for (const assignment of assignmentsOf(request)) {
    const earlier = earlierOf(assignment);
    if (!isOutstanding(earlier, rerun)) continue;
    const { slowDown, leave } = await throttle.enter();
    // A result that cannot be stored would be paid for again, so nothing more is started.
    if (work.signal.aborted || failures.length > 0) {
      leave();
      break;
    }
    carryOut(assignment, earlier, slowDown)
      .catch((thrown) => failures.push(thrown))
      .finally(leave);
  }
  await throttle.drained();
  if (failures.length > 0) throw failures[0];
}
