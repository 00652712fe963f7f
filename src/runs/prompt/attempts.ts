// One prompt, given to several agents side by side under one budget.
import type { TurnEvent } from "../../api/prompt.ts";
import type { PromptOutcome } from "../../api/prompt-fold.ts";
import type { Backend } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { EventLog } from "../../engine/event-log.ts";
import { turnLogPath } from "../../engine/turns/turns.ts";
import type { ActiveRun, Ending } from "../kind.ts";
import { checkOutcome } from "../records.ts";
import { runTurn, type TurnOrder } from "../turn.ts";
import { bestOf } from "./rank.ts";
import { executionIdOf, type Prompt, reopenIfFailed } from "./shapes.ts";

type Attempt = PromptOutcome["result"] & { name: string; failure?: TangleError };

async function attempt(run: ActiveRun<Prompt>, order: TurnOrder, backend: Backend, number: number): Promise<Attempt> {
  const { context, record } = run;
  const { store } = context;
  const [name, executionId] = [`${number}-${backend.type}`, `${executionIdOf(record.id)}-${number}`];
  const earlier = store.sandboxes.where("runId", record.id).find(({ metadata }) => metadata?.attempt === name);
  const sandbox = earlier ?? (await run.createSandbox({ metadata: { attempt: name } }));
  reopenIfFailed(store, executionId);
  const budgetId = order.budget && record.id;
  const own = { ...order, backend, executionId, budget: undefined, budgetId };
  const { result, failure } = await runTurn(context, sandbox, own);
  run.setResult({ name, sandboxId: sandbox.id, changes: result.changes, ...checkOutcome(result) });
  run.log({ event: "attempt.ended", data: { name, error: failure?.summary } });
  return { ...result, name, failure };
}

export async function driveAttempts(run: ActiveRun<Prompt>, order: TurnOrder, backends: Backend[]): Promise<Ending> {
  const { context, record } = run;
  if (order.budget) context.ledger.open({ id: record.id }, order.budget);
  await run.template();
  await run.progress.step(`${backends.length} attempts are at work`);
  const settled = await Promise.allSettled(backends.map((backend, at) => attempt(run, order, backend, at + 1)));
  const ended = settled.flatMap((one) => (one.status === "fulfilled" ? one.value : []));
  const unstarted = settled.flatMap((one) => (one.status === "rejected" ? TangleError.from(one.reason) : []));
  const { best, reason } = bestOf(ended) ?? {};
  const shown = best ?? ended.find(({ verification }) => verification) ?? ended[0];
  if (!shown) throw unstarted[0];
  for (const error of unstarted) run.warn(`An attempt could not start. ${error.summary}`);

  // The run's log then reads as that of one prompt.
  const { name, sandboxId, executionId = "", changes } = shown;
  run.save({ ...record.state, sandboxId });
  run.log({ event: "attempt.chosen", data: { name, sandboxId, reason } });
  for (const [event] of new EventLog<TurnEvent>(turnLogPath(context.pool, sandboxId, executionId)).read())
    run.log(event);
  if (!best) {
    const advice = { cause: `${name}: ${shown.error}`, fix: `tangle runs show ${record.id}` };
    const error = TangleError.fromWire({
      code: shown.errorCode ?? "VERIFY_FAILED",
      message: "No attempt passed",
      ...advice,
    });
    return { error: context.signal.reason ?? error };
  }
  run.setResult({ name, sandboxId, changes, ...checkOutcome(best), best: reason });
  for (const other of ended) if (other !== best) await context.pool.stopIfIdle(other.sandboxId);
  run.releaseTemplate();
  return {};
}
