// The `prompt` kind of run: one turn of one agent. `runs/runs.ts` calls `prepare` once, and `drive` on each start or resume.

import { join } from "node:path";
import { PromptInput, type PromptResult, PromptSpec } from "../../api/prompt.ts";
import { PromptFold } from "../../api/prompt-fold.ts";
import type { Backend, CreateSandbox } from "../../api/sandbox.ts";
import { type ErrorAdvice, TangleError } from "../../base/errors.ts";
import { DEFAULTS } from "../../base/names.ts";
import type { Context } from "../../engine/engine.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import type { SandboxRecord } from "../../engine/store/store.ts";
import { checkAttachments } from "../../engine/turns/attachments.ts";
import { decodePrompt, planTurn } from "../../engine/turns/plan.ts";
import { previewBackend } from "../../engine/turns/preview.ts";
import { bisectOffer } from "../../engine/turns/steps.ts";
import { readConfig } from "../../formats/config-file.ts";
import { harnessNamed } from "../../harnesses/registry.ts";
import type { ActiveRun, RunKind } from "../kind.ts";
import { checkOutcome, runFolder } from "../records.ts";
import { runTurn, type TurnOrder, turnRequestOf } from "../turn.ts";
import { carryInto, carryNotice, findConversation, planContinuation, unsettledConflict } from "./continue.ts";
import { executionIdOf, type Prompt, reopenIfFailed } from "./shapes.ts";

const RESULT_NAME = "result";

async function findOrCreateSandbox(run: ActiveRun<Prompt>): Promise<SandboxRecord> {
  const { context, record } = run;
  const { sandboxId, carry } = record.state ?? {};
  if (sandboxId && record.spec.continues) run.log({ event: "sandbox.chosen", data: { sandboxId } });
  if (sandboxId) return findSandbox(context, sandboxId);
  const sandbox = context.store.sandboxes.latest("runId", record.id) ?? (await run.createSandbox());
  if (carry) await carryInto(run, sandbox, carry);
  run.save({ ...record.state, sandboxId: sandbox.id });
  run.log({ event: "sandbox.created", data: { sandboxId: sandbox.id, warnings: sandbox.warnings } });
  return sandbox;
}

/** The turn that the run asks for, the same at each start but for its timeout. */
async function orderOf(run: ActiveRun<Prompt>): Promise<TurnOrder & { timeoutMs: number }> {
  const { context, record, input, secrets } = run;
  const file = Bun.file(join(runFolder(context.home, record.id), "images.json"));
  if (input?.images) await file.write(JSON.stringify(input.images));
  if (input?.timeoutMs) run.save({ ...record.state, timeoutMs: input.timeoutMs });
  const { sandboxId, continues, resolve, attempts, text, ...order } = record.spec;
  const { carry, timeoutMs = order.timeoutMs ?? DEFAULTS.promptTimeoutMs } = record.state ?? {};
  const images = input?.images ?? ((await file.exists()) ? await file.json() : undefined);
  return { ...order, text: carry ? `${text}\n\n${carryNotice(carry)}` : text, timeoutMs, images, secrets };
}

/** Refuses what no agent can run, before the source is copied. Each attempt's agent is settled here. */
async function checkAgents(context: Context, spec: PromptSpec, sandbox: CreateSandbox): Promise<PromptSpec> {
  const config = await readConfig(context.home);
  async function settle(backend: Backend | undefined): Promise<Backend> {
    const { harness } = await previewBackend(context, { ...sandbox, backend: { ...sandbox.backend, ...backend } });
    checkAttachments(context, spec, spec, harnessNamed(harness, config));
    return { ...backend, type: harness };
  }
  if (!spec.attempts) return settle(undefined).then(() => spec);
  if (!spec.verify?.command) throw new TangleError("VALIDATION_ERROR", "Attempts need a check to be judged by");
  const attempts = await Promise.all(spec.attempts.map(settle));
  return { ...spec, attempts, verify: { ...spec.verify, onlyIfChanged: undefined } };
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
  usersSandbox: ({ spec, state }) => (spec.attempts ? undefined : state?.sandboxId),
  // `prune` asks this of a prompt that never got a sandbox, and of attempts, whose diffs it then looks at.
  isFinished: ({ status }) => status !== "waiting",

  async prepare(context, { spec, sandbox, secrets }, progress) {
    const { sandboxId, continues, images } = spec;
    const text = decodePrompt(turnRequestOf(spec));
    const begun = { task: spec.topic?.title ?? text, input: images && { images } };
    if (!continues && Boolean(sandbox) === Boolean(sandboxId))
      throw new TangleError("VALIDATION_ERROR", "A prompt takes either spec.sandboxId or a sandbox to make");
    if (sandbox && !continues)
      return { ...begun, spec: { ...(await checkAgents(context, spec, sandbox)), images: undefined } };
    if (spec.attempts) throw new TangleError("VALIDATION_ERROR", "Attempts need sandboxes of their own");
    const found = continues
      ? findConversation(context, spec)
      : { spec, sandbox: findSandbox(context, sandboxId ?? "") };
    const { session } = await planTurn(context, found.sandbox, turnRequestOf({ ...found.spec, secrets }));
    context.turns.refuseIfBusy(session);
    const conversation = { ...found, spec: { ...found.spec, images: undefined } };
    return { ...begun, ...(await planContinuation(context, conversation, sandbox, progress)) };
  },

  async drive(run) {
    const { context, record } = run;
    const { store, pool, caller } = context;
    const order = await orderOf(run);
    if (record.spec.attempts) return (await import("./attempts.ts")).driveAttempts(run, order, record.spec.attempts);
    const sandbox = await findOrCreateSandbox(run);
    const executionId = executionIdOf(record.id);
    run.setResult({ name: RESULT_NAME, sandboxId: sandbox.id });
    reopenIfFailed(store, executionId);
    const { carry } = record.state ?? {};
    const { result, ...turn } = await runTurn(context, sandbox, { ...order, executionId }, { onEvent: run.log });
    const { changes } = result;
    const hadConflicts = carry?.conflicts.length || sandbox.inherited?.hadConflicts;
    const unsettled = changes && hadConflicts ? await unsettledConflict(sandbox.template, changes.result) : undefined;
    const failure = turn.failure ?? unsettled;
    if (sandbox.runId === record.id && !carry && neverBegan(result)) {
      await pool.remove(sandbox, caller);
      store.transaction(() => {
        store.runResults.deleteWhere("runId", record.id);
        store.runs.update(record.id, { state: undefined });
      });
      run.log({ event: "sandbox.deleted", data: { sandboxId: sandbox.id } });
    } else {
      const checked = {
        ...checkOutcome(result),
        ...(unsettled && { verdict: "failed" as const, warnings: [unsettled.message] }),
      };
      run.setResult({ name: RESULT_NAME, sandboxId: sandbox.id, changes, ...checked });
      run.releaseTemplate();
    }
    if (failure?.code === "TIMEOUT")
      Object.assign(failure.advice, resumeAdvice(record.id, order.timeoutMs, failure.advice));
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
