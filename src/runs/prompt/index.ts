// The `prompt` kind of run: one turn of one agent. `runs/runs.ts` calls `prepare` once, and `drive` on each start or resume.

import { type PromptEvent, PromptInput, type PromptResult, PromptSpec } from "../../api/prompt.ts";
import { PromptFold } from "../../api/prompt-fold.ts";
import { type ErrorAdvice, TangleError } from "../../base/errors.ts";
import { DEFAULTS } from "../../base/names.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import type { SandboxRecord } from "../../engine/store/store.ts";
import { decodePrompt, planTurn } from "../../engine/turns/plan.ts";
import { previewBackend } from "../../engine/turns/preview.ts";
import { bisectOffer } from "../../engine/turns/steps.ts";
import type { ActiveRun, RunKind } from "../kind.ts";
import { checkOutcome } from "../records.ts";
import { runTurn, turnRequestOf } from "../turn.ts";

interface Prompt {
  spec: PromptSpec;
  input?: PromptInput;
  /** `timeoutMs` is the last that it was resumed with. */
  state: { sandboxId: string; timeoutMs?: number };
  event: PromptEvent;
}

const RESULT_NAME = "result";

const executionIdOf = (runId: string): string => runId.replace(/^run/, "exe");

async function findOrCreateSandbox(run: ActiveRun<Prompt>): Promise<SandboxRecord> {
  const { context, record } = run;
  if (record.state) return findSandbox(context, record.state.sandboxId);
  const sandbox = context.store.sandboxes.latest("runId", record.id) ?? (await run.createSandbox());
  run.save({ sandboxId: sandbox.id });
  run.log({ event: "sandbox.created", data: { sandboxId: sandbox.id, warnings: sandbox.warnings } });
  return sandbox;
}

/** The key or login was rejected before the agent did anything. */
const neverBegan = ({ errorCode, response, toolInvocations, usage, changes }: PromptResult): boolean =>
  errorCode === "PROVIDER_AUTH" &&
  !response &&
  !toolInvocations.length &&
  !usage?.totalTokens &&
  changes?.files.length === 0;

function resumeAdvice(runId: string, timeoutMs: number, { nextStep }: ErrorAdvice): ErrorAdvice {
  const offer = nextStep?.endsWith(bisectOffer(runId)) ? ` ${bisectOffer(runId)}` : "";
  const minutes = Math.ceil((4 * timeoutMs) / 60_000);
  return {
    nextStep: `Its work so far is kept. Give it longer, and it goes on with the same conversation, check and budget.${offer}`,
    fix: `tangle runs resume ${runId} --timeout ${minutes}m`,
  };
}

export default {
  spec: PromptSpec,
  input: PromptInput,
  usersSandbox: ({ state }) => state?.sandboxId,
  // `prune` asks this only of a prompt that never got a sandbox, and so has no work to lose.
  isFinished: ({ status }) => status !== "waiting",

  async prepare(context, { spec: { sandboxId, ...order }, sandbox, secrets }) {
    const request = turnRequestOf({ ...order, secrets });
    if (Boolean(sandbox) === Boolean(sandboxId)) {
      throw new TangleError("VALIDATION_ERROR", "A prompt takes either spec.sandboxId or a sandbox to make");
    }
    if (sandbox) {
      // Throws if no agent can run, before the source is copied.
      await previewBackend(context, sandbox);
      return { task: decodePrompt(request) };
    }
    const found = findSandbox(context, sandboxId as string);
    const { session } = await planTurn(context, found, request);
    context.turns.refuseIfBusy(session);
    return { task: order.text, state: { sandboxId: found.id } };
  },

  async drive(run) {
    const { context, record } = run;
    const { store, pool, caller } = context;
    const sandbox = await findOrCreateSandbox(run);
    const executionId = executionIdOf(record.id);
    run.setResult({ name: RESULT_NAME, sandboxId: sandbox.id });
    // Only an interrupted execution runs again. It keeps its conversation and budget, and skips an agent that has answered.
    if (store.executions.get(executionId)?.status === "failed") {
      store.executions.update(executionId, { status: "interrupted" });
    }
    if (run.input?.timeoutMs) run.save({ sandboxId: sandbox.id, timeoutMs: run.input.timeoutMs });
    const timeoutMs = record.state?.timeoutMs ?? record.spec.timeoutMs ?? DEFAULTS.promptTimeoutMs;
    const { sandboxId, ...order } = { ...record.spec, timeoutMs, secrets: run.secrets, executionId };
    const { result, failure } = await runTurn(context, sandbox, order, { onEvent: run.log });
    if (sandbox.runId === record.id && neverBegan(result)) {
      await pool.remove(sandbox, caller);
      store.transaction(() => {
        store.runResults.deleteWhere("runId", record.id);
        store.runs.update(record.id, { state: undefined });
      });
      run.log({ event: "sandbox.deleted", data: { sandboxId: sandbox.id } });
    } else {
      const checked = checkOutcome(result);
      run.setResult({ name: RESULT_NAME, sandboxId: sandbox.id, changes: result.changes, ...checked });
      run.releaseTemplate();
    }
    if (failure?.code === "TIMEOUT") Object.assign(failure.advice, resumeAdvice(record.id, timeoutMs, failure.advice));
    // A new turn in the same session would have no check and no budget.
    if (failure?.code === "CANCELLED") {
      Object.assign(failure.advice, { nextStep: "Its work so far is kept.", fix: `tangle runs resume ${record.id}` });
    }
    return { error: failure };
  },

  report(_engine, { id, state, error }, history): PromptResult {
    let [fold, startedAt, endedAt] = [new PromptFold(), 0, 0];
    for (const { at, ...event } of history) {
      if (event.event === "execution.started") [fold, startedAt] = [new PromptFold(), at];
      fold.add(event as never);
      endedAt = at;
    }
    const facts = { sandboxId: state?.sandboxId ?? "", executionId: executionIdOf(id) };
    const cutShort = error ? TangleError.fromWire(error) : new TangleError("IN_PROGRESS", "The turn has not ended");
    return fold.finish({ ...facts, durationMs: startedAt && endedAt - startedAt }, cutShort).result;
  },
} satisfies RunKind<Prompt>;
