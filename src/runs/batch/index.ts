// Every task on every backend, each in a sandbox of its own.

import { BatchSpec } from "../../api/batch/request.ts";
import type { Context } from "../../engine/engine.ts";
import type { RunKind } from "../kind.ts";
import { awaitsCheck } from "./attempt.ts";
import { checkBackends, checkKey, checkSandboxesAreFree, prepare } from "./prepare.ts";
import {
  type BatchKind,
  describeBatch,
  readRequest,
  resultRecordsOf,
  saveRequest,
  stateOf,
  withTotals,
} from "./records.ts";
import { isOutstanding, runExecutions } from "./schedule.ts";
import { hasOwnSource, templatesOf } from "./tasks.ts";

/** One that cannot be removed now goes when the batch is deleted. */
async function removeSandboxes({ store, pool, caller }: Context, runId: string): Promise<void> {
  for (const sandbox of store.sandboxes.where("runId", runId)) {
    if (!awaitsCheck(store.executions.latest("sandboxId", sandbox.id)))
      await pool.remove(sandbox, caller).catch(() => {});
  }
}

export default {
  spec: BatchSpec,
  idPrefix: "bat",
  prepare,

  async rejoin(record, spec, progress) {
    checkKey(record, spec);
    const { id, createdAt } = record;
    await progress.step(`That key is batch ${id}, on the files of ${createdAt}: what has a verdict is not run again`);
    return spec;
  },

  async canResume(context, record, input) {
    const { store, home } = context;
    const { summary } = stateOf(record);
    const rerun = !input?.replayOnly;
    const hasWork = resultRecordsOf(store, describeBatch(record)).some((earlier) => isOutstanding(earlier, rerun));
    const wasCutShort = summary.status === "interrupted" || (rerun && record.status === "interrupted");
    if (!hasWork && !wasCutShort) return false;
    const request = input?.request ?? readRequest(home, record);
    if (hasWork) await checkBackends(context, request);
    checkSandboxesAreFree(store, request.reuseKey, record.id);
    return true;
  },

  async drive(run) {
    const { context, record, input } = run;
    const { store, home, ledger, signal, work } = context;
    const { id } = record;
    const request = input?.request ?? readRequest(home, record);
    const state = { ...stateOf(record), reuseKey: request.reuseKey };
    if (input) saveRequest(home, id, request);
    // Another batch may have begun while this one's source was being copied.
    checkSandboxesAreFree(store, state.reuseKey, id);
    run.save({ ...state, summary: { ...state.summary, status: "interrupted", counts: undefined } });
    record.template?.warnings?.forEach(run.warn);
    if (!request.tasks.every(hasOwnSource)) {
      await run.template().catch((thrown) => {
        // Nothing was paid for, so the key is free for a mended source or set-up command.
        if (!signal.aborted) store.runs.update(id, { key: undefined });
        throw thrown;
      });
    }
    const batch = describeBatch(record);
    run.log({ event: "batch.started", data: batch });
    if (request.budget) ledger.open({ id }, request.budget);
    const secrets = run.secrets ?? request.secrets;
    await runExecutions(
      { run, batch, templateFor: templatesOf(run, request), request: { ...request, secrets } },
      !input?.replayOnly,
    );
    work.signal.throwIfAborted();
    await removeSandboxes(context, id);
    const status = signal.aborted ? "cancelled" : "completed";
    const totals = withTotals(store, { ...batch, status });
    run.save({ ...state, summary: { ...state.summary, status, counts: totals.counts } });
    run.log({ event: "batch.completed", data: totals });
    return { error: signal.reason };
  },

  /** Only the totals. `GET /v1/batches/{id}` streams the results, which may be too many to hold. */
  report: ({ store }, record) => withTotals(store, describeBatch(record)),

  remove: ({ store }, { id }) => store.batchResults.deleteWhere("batchId", id),
} satisfies RunKind<BatchKind>;
