// One try at one assignment: its sandbox, its turn, and saving its outcome.

import { addAbortListener } from "node:events";
import { copyFile } from "node:fs/promises";
import { isControl, statusOf } from "../../api/batch/names.ts";
import type { BatchResult } from "../../api/batch/result.ts";
import type { Changes } from "../../api/changes.ts";
import type { TurnRequest } from "../../api/prompt.ts";
import { receiptOf } from "../../api/proof.ts";
import { noCost, sumCosts } from "../../api/usage.ts";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import type { HarnessId } from "../../base/names.ts";
import type { Context } from "../../engine/engine.ts";
import { isOverflowNote } from "../../engine/sandboxes/left-out-notes.ts";
import type { BatchResultRecord } from "../../engine/store/runs.ts";
import type { ChangesRecord, ExecutionRecord, SandboxRecord, Store } from "../../engine/store/store.ts";
import { turnLogPath } from "../../engine/turns/turns.ts";
import { spaceAt } from "../../limits/machine.ts";
import { folderOf } from "../../workspace/snapshot/snapshot-types.ts";
import { keptSandboxNotes } from "../kept-sandbox.ts";
import { sizeOf } from "../records.ts";
import { turnRequestOf } from "../turn.ts";
import { runControl } from "./control.ts";
import { runResultOf, transcriptPath } from "./records.ts";
import type { Attempt, Outcome } from "./shapes.ts";
import { checkOf, hiddenTestsOf, promptOf, removeToolCaches, timeoutOf } from "./tasks.ts";

const MAX_RESPONSE_CHARACTERS = 64 * 1024;
const MAX_CHECK_OUTPUT_CHARACTERS = 4000;
const PERSISTENT_IDLE_MS = 300_000;
const MAX_KEPT_OVERFLOW_SHARE = 0.1;
const OVERFLOW_DROPPED =
  "The largest changes, which passed the disk limit, are not in the diff. They were deleted to leave room for other tasks.";

/** The agent has been paid for and has finished, so its sandbox is kept until the check has run. */
export const awaitsCheck = (execution: ExecutionRecord | undefined): boolean =>
  execution?.status === "interrupted" && Boolean(execution.answered);

/** The same after a crash, so that the next engine finds what this attempt had done. */
const executionIdOf = ({ batch, index, earlier }: Attempt): string =>
  `${batch.batchId}-${index}-${earlier?.attempts ?? 0}`;

async function sandboxFor({ store, pool, caller }: Context, attempt: Attempt): Promise<SandboxRecord> {
  const { batch, request, key, task, backend } = attempt;
  // After a crash it has the agent's work, on the source as that was copied then.
  const left = store.sandboxes.get(executionIdOf(attempt));
  // A solve.sh that was cut short starts afresh.
  if (left && task.harbor && isControl(backend.type)) await pool.remove(left, caller);
  else if (left) return left;
  const template = await attempt.templateFor(task);
  const made = { createdAt: new Date().toISOString(), template };
  if (!request.reuseKey) {
    const id = executionIdOf(attempt);
    return store.sandboxes.put({ ...made, id, name: id, runId: batch.batchId, hidden: true });
  }
  // It has no `runId`, as it outlives the batch.
  const identity = Bun.SHA256.hash(JSON.stringify([request.reuseKey, key]), "hex");
  const idempotencyKey = `reuse ${identity}`;
  const label = `${key.taskId}-${key.backendId}`.slice(0, 55);
  return (
    store.sandboxes.latest("idempotencyKey", idempotencyKey) ??
    store.sandboxes.put({
      ...made,
      id: newId("sbx"),
      name: `${label}-${identity.slice(0, 8)}`,
      idempotencyKey,
      backend: isControl(backend.type) ? undefined : { type: backend.type, model: backend.model },
      source: { path: folderOf(template.snapshot) },
      metadata: { reuseKey: request.reuseKey, ...key },
      idleTimeoutSeconds: Math.ceil((request.lifecycle?.idleTimeoutMs ?? PERSISTENT_IDLE_MS) / 1000),
    })
  );
}

function turnRequestFor({ request, task, backend }: Attempt, type: HarnessId): TurnRequest {
  return turnRequestOf({
    text: promptOf(request, task),
    topic: task.topic,
    backend: { ...backend, type },
    secrets: request.secrets,
    timeoutMs: timeoutOf(request, task),
    verify: checkOf(request, task),
    hiddenTests: hiddenTestsOf(task),
    reportChanges: !task.harbor,
  });
}

async function runAgent(
  context: Context,
  attempt: Attempt,
  type: HarnessId,
  sandbox: SandboxRecord,
  outcome: Outcome,
): Promise<void> {
  const executionId = executionIdOf(attempt);
  const left = context.store.executions.get(executionId);
  // Starting again on a half-changed workspace would not be the same task.
  if (left?.status === "interrupted" && !left.answered) {
    throw new TangleError("STREAM_INTERRUPTED", "The engine was killed during this execution");
  }
  if (!left && attempt.task.ref) await removeToolCaches(context, sandbox);
  const { batchId } = attempt.batch;
  const turn = { ...turnRequestFor(attempt, type), budgetId: context.ledger.has(batchId) ? batchId : undefined };
  const events = await context.turns.run(context, sandbox, turn, executionId);
  for await (const { event, data } of events) {
    if (event === "warning") attempt.onWarning(data.code, data.message);
    else if (event === "changes") outcome.changesId = data.id;
    else if (event === "verify.completed") outcome.verification = data;
    else if (event === "verify.retry") outcome.verification = undefined;
    else if (event === "execution.started") outcome.model = data.backend?.model;
    else if (event === "result") outcome.durationMs = data.timing.totalMs;
    else if (event === "error" && data.error) outcome.error = TangleError.fromWire(data.error);
  }
}

export async function runAttempt(context: Context, attempt: Attempt): Promise<Outcome> {
  const outcome: Outcome = { durationMs: 0 };
  context.turns.saveEndings(context.store);
  try {
    const sandbox = await sandboxFor(context, attempt);
    outcome.sandbox = sandbox;
    const { id } = sandbox;
    using _cancel = addAbortListener(context.signal, () => context.pool.abandonStart(id, context.signal.reason));
    const { type } = attempt.backend;
    const turn = (): Promise<void> => runAgent(context, attempt, type as HarnessId, sandbox, outcome);
    if (attempt.task.harbor) {
      const { runTrial } = await import("./harbor/trial.ts");
      await runTrial(context, attempt, sandbox, outcome, executionIdOf(attempt), turn);
    } else await (isControl(type) ? runControl(context, attempt, sandbox, outcome) : turn());
  } catch (thrown) {
    outcome.error = TangleError.from(thrown);
  }
  return outcome;
}

/** If the attempt never started its agent, it has nothing to save. This then lets its sandbox go, and says so. */
export async function dropIfUnstarted(context: Context, attempt: Attempt, { sandbox }: Outcome): Promise<boolean> {
  const { store, pool, caller } = context;
  if (isControl(attempt.backend.type) || store.executions.has(executionIdOf(attempt))) return false;
  if (sandbox?.hidden) await pool.remove(sandbox, caller).catch(() => {});
  return true;
}

/** Copies changes to the run, since a sandbox's own go when it does. */
function keepChanges(store: Store, runId: string, captured: ChangesRecord, notes: string[] = []): Changes {
  const id = newId("chg");
  const changes = { ...captured.changes, id, applied: undefined, notes };
  return store.changes.put({ ...captured, id, sandboxId: runId, madeIn: captured.sandboxId, runId, changes }).changes;
}

/** True if the diff lacks only files that passed the disk limit, and keeping them would crowd out the other tasks. */
function isCostlyOverflow({ store, home }: Context, sandbox: SandboxRecord, notes: string[] | undefined): boolean {
  const overflowBytes = sandbox.hidden && store.sandboxes.get(sandbox.id)?.overflowBytes;
  if (!overflowBytes || !notes?.every(isOverflowNote)) return false;
  return overflowBytes > spaceAt(home).free * MAX_KEPT_OVERFLOW_SHARE;
}

/** Notes on work that only the sandbox has, so that it must be kept. `lacksDiff`: its diff could not be read. */
function workLeftIn({ id }: SandboxRecord, found: string[] | undefined, lacksDiff: boolean): string[] | undefined {
  const notes = lacksDiff ? [`Its changes could not be read. To see why: tangle sandbox diff ${id}`] : found;
  return notes?.length ? keptSandboxNotes(id, notes) : undefined;
}

/** Stores the result, with its diff and transcript, and only then lets the sandbox go. */
export async function saveOutcome(
  context: Context,
  attempt: Attempt,
  outcome: Outcome,
  unfinished = false,
): Promise<BatchResultRecord> {
  const { store, pool, home, caller } = context;
  const { run, batch, index, key, backend, earlier } = attempt;
  const { batchId } = batch;
  const { error, sandbox, verification } = outcome;
  context.turns.saveEndings(store);
  const execution = store.executions.get(executionIdOf(attempt));
  if (sandbox && execution) {
    await copyFile(turnLogPath(pool, sandbox.id, execution.id), transcriptPath(home, batchId, index));
  }
  const response = execution?.response.slice(0, MAX_RESPONSE_CHARACTERS) ?? "";
  const { usage, costUsd } = earlier?.spentBefore ?? earlier?.result ?? noCost();
  const paused = awaitsCheck(execution);
  const lacksDiff = Boolean(execution?.answered) && !outcome.changesId && !unfinished && !attempt.task.harbor;
  const captured = store.changes.get(outcome.changesId ?? "");
  const isDropped = sandbox && isCostlyOverflow(context, sandbox, captured?.changes.notes);
  const notes = !sandbox || paused || isDropped ? undefined : workLeftIn(sandbox, captured?.changes.notes, lacksDiff);
  if (notes && sandbox?.hidden) {
    // It becomes an ordinary sandbox, which is listed and outlasts the batch.
    const source = { path: folderOf(sandbox.template.snapshot) };
    store.sandboxes.update(sandbox.id, { runId: undefined, hidden: undefined, source, metadata: { batchId, ...key } });
  }
  const changes = captured && keepChanges(store, batchId, captured, notes);
  const spent = sumCosts({ usage, costUsd }, execution ?? noCost());
  const author = {
    agent: backend.type,
    model: outcome.model,
    totalTokens: spent.usage.totalTokens,
    costUsd: spent.costUsd,
  };
  const result: BatchResult = {
    ...key,
    index,
    backendType: backend.type,
    status: statusOf(error?.toWire()),
    success: !error,
    durationMs: outcome.durationMs,
    retries: (earlier?.result.retries ?? 0) + Number(earlier?.unfinished ?? false),
    error: error?.summary,
    errorCode: error?.code,
    resultSummary: response.slice(0, 200),
    response,
    ...spent,
    ...outcome.score,
    receipt: receiptOf(verification, author),
    changes: changes && { id: changes.id, ...sizeOf(changes) },
    notes: isDropped ? [OVERFLOW_DROPPED] : notes,
    verification: verification && { ...verification, output: verification.output.slice(-MAX_CHECK_OUTPUT_CHARACTERS) },
    sandboxId: sandbox?.hidden && !notes ? undefined : sandbox?.id,
  };
  const attempts = (earlier?.attempts ?? 0) + Number(!paused);
  const spentBefore = paused ? { usage, costUsd } : undefined;
  const saved = { id: `${batchId}/${index}`, batchId, attempts, spentBefore, unfinished, result };
  const runResult = runResultOf(result, batch);
  store.transaction(() => {
    store.batchResults.put(saved);
    if (changes) run.setResult({ ...runResult, changes });
    else if (earlier?.result.changes) store.runResults.delete(`${batchId}/${runResult.name}`);
  });
  if (!sandbox?.hidden) return saved;
  const keptBecause = paused ? "it waits for its check" : notes && "its task ended";
  // One that cannot be removed now goes when the batch ends or is deleted.
  await (keptBecause ? pool.stop(sandbox.id, keptBecause) : pool.remove(sandbox, caller)).catch(() => {});
  return saved;
}
