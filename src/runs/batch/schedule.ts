// Which execution runs next, and when one is tried again.

import { setTimeout as sleep } from "node:timers/promises";
import { isVerdict, statusOf } from "../../api/batch/names.ts";
import type { BatchRequest } from "../../api/batch/request.ts";
import type { TangleError } from "../../base/errors.ts";
import { driverFor } from "../../drivers/registry.ts";
import type { BatchResultRecord } from "../../engine/store/runs.ts";
import type { TemplatePlan } from "../../engine/store/templates.ts";
import { dropIfUnstarted, runAttempt, saveOutcome } from "./attempt.ts";
import { resultEvent } from "./records.ts";
import type { ActiveBatch, Assignment, Attempt } from "./shapes.ts";
import { Throttle, usualConcurrency } from "./throttle.ts";

const MAX_RETRIES = 2;
/** A cluster loses pods and runs out of room in its ordinary working. */
const MAX_CLUSTER_RETRIES = 5;
const FIRST_RETRY_MS = 1000;
const MAX_WARNINGS = 20;
/** After one of these, no other execution on that backend can work either. */
const HOPELESS =
  /^(PROVIDER_(AUTH|BILLING)|(MODEL|PRICE)_UNKNOWN|HARNESS_\w+|CREDENTIALS_MISSING|UNSUPPORTED|DISK_FULL)$/;

/** Backends take turns, so that a batch that is cut short still compares them on the same tasks. */
function* assignmentsOf({ tasks, backends, reps = 1 }: BatchRequest): Generator<Assignment> {
  let index = 0;
  for (let rep = 1; rep <= reps; rep++) {
    for (const task of tasks) {
      for (const backend of backends)
        yield { index: index++, key: { taskId: task.id, backendId: backend.id, rep }, task, backend };
    }
  }
}

function retriesAfter(error: TangleError | undefined): number {
  const { podLost, noRoom } = error?.advice.details ?? {};
  if (podLost || noRoom) return MAX_CLUSTER_RETRIES;
  const isTransient = error?.retryable || error?.code === "RUNTIME_UNAVAILABLE";
  return isTransient && statusOf(error) === "errored" ? MAX_RETRIES : 0;
}

/** Whether an execution has yet to be run. With `rerun`, that includes one that ended with no verdict. */
export const isOutstanding = (earlier: BatchResultRecord | undefined, rerun: boolean): boolean =>
  !earlier || Boolean(earlier.unfinished) || (rerun && !isVerdict(earlier.result.status));

/** Gives every assignment a result. A cancelled batch marks the rest cancelled; a stopping engine leaves them to do. */
export async function runExecutions(active: ActiveBatch, rerun: boolean): Promise<void> {
  const { run, batch, request } = active;
  const { runtime } = run.record.template as TemplatePlan;
  const { context } = run;
  const { store, signal, work } = context;
  // An execution's check takes a sandbox beside its own.
  const allowed = Math.max(1, Math.floor((context.remote?.maxSandboxes ?? Number.POSITIVE_INFINITY) / 2));
  const usual = await driverFor(runtime).concurrency?.(context.remote?.serverHome ?? context.home);
  const throttle = new Throttle(Math.min(request.concurrency ?? usual ?? usualConcurrency(), allowed));
  const hopeless = new Map<string, TangleError>();
  const warned = new Set<string>();
  const warn = (message: string): void => {
    if (warned.has(message) || warned.size >= MAX_WARNINGS) return;
    warned.add(message);
    run.warn(message);
  };

  const earlierOf = ({ index }: Assignment): BatchResultRecord | undefined =>
    store.batchResults.get(`${batch.batchId}/${index}`);

  async function carryOut(assignment: Assignment, slowDown: () => boolean): Promise<void> {
    const { key, backend } = assignment;
    const onWarning = (code: string, message: string): void => {
      if (code !== "PROVIDER_RATE_LIMITED") warn(`${backend.id}: ${message}`);
      else if (slowDown())
        warn(`The provider is limiting requests, so only ${throttle.limit} will run at once for now`);
    };
    const attempt: Attempt = { ...active, ...assignment, earlier: earlierOf(assignment), onWarning };
    for (let retries = 0; ; retries++) {
      const obstacle = signal.aborted ? (signal.reason as TangleError) : hopeless.get(backend.id);
      if (!obstacle && retries === 0) run.log({ event: "task.started", data: key });
      const outcome = obstacle ? { error: obstacle, durationMs: 0 } : await runAttempt(context, attempt);
      const { error } = outcome;
      const again = !obstacle && retries < retriesAfter(error);
      const stopping = work.signal.aborted && statusOf(error) === "cancelled";
      // Saved, it would count as a try when the next engine runs it.
      if (stopping && (await dropIfUnstarted(context, attempt, outcome))) return;
      attempt.earlier = await saveOutcome(context, attempt, outcome, again || stopping);
      // A budget that cannot cover a first call cannot cover any.
      const isBudgetGone = error?.code === "BUDGET_EXHAUSTED" && attempt.earlier.result.usage.totalTokens === 0;
      if (error && (isBudgetGone || HOPELESS.test(error.code))) hopeless.set(backend.id, error);
      if (!error || !again) return run.log(resultEvent(attempt.earlier.result));
      if (error.code === "PROVIDER_RATE_LIMITED") onWarning(error.code, error.message);
      if (error.advice.details?.noRoom && slowDown())
        warn(`The cluster is full, so only ${throttle.limit} will run at once for now`);
      run.log({ event: "task.retry", data: { ...key, attempt: retries + 2, error: error.summary } });
      await sleep(FIRST_RETRY_MS * 2 ** retries, undefined, { signal }).catch(() => {});
    }
  }

  for (const assignment of assignmentsOf(request)) {
    const earlier = earlierOf(assignment);
    if (earlier && !isOutstanding(earlier, rerun)) run.log(resultEvent(earlier.result));
  }
  const failures: unknown[] = [];
  for (const assignment of assignmentsOf(request)) {
    if (!isOutstanding(earlierOf(assignment), rerun)) continue;
    const { slowDown, leave } = await throttle.enter();
    // A result that cannot be stored would be paid for again, so nothing more is started.
    if (work.signal.aborted || failures.length > 0) {
      leave();
      break;
    }
    carryOut(assignment, slowDown)
      .catch((thrown) => failures.push(thrown))
      .finally(leave);
  }
  await throttle.drained();
  if (failures.length > 0) throw failures[0];
}
