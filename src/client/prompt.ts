// A prompt, as one turn or as a run. The hosted service has no runs, so there it is a sandbox and a turn.
import type {
  PromptEvent,
  PromptSpecInput,
  SelectBackend,
  SelectedBackend,
  TurnEvent,
  TurnRequestInput,
} from "../api/prompt.ts";
import { PromptFold, type PromptOutcome, type PromptUpdate, withFailure } from "../api/prompt-fold.ts";
import type { CommonEvent, Run, StartRunInput } from "../api/run.ts";
import { TangleError } from "../base/errors.ts";
import { asHarnessId } from "../base/names.ts";
import { call, callRaw } from "./call.ts";
import type { Client } from "./client.ts";
import { ACCEPT_EVENTS, readEvents, streamInterrupted, workIsKept } from "./events.ts";
import { isHosted } from "./hosted/fit.ts";
import { refuseRunFlags } from "./hosted/lacking.ts";
import { type RunWatcher, startRun } from "./runs.ts";
import { createSandbox, locateRuntime } from "./sandboxes.ts";

const CANCEL_GRACE_MS = 15_000;

type PromptRequest = Omit<TurnRequestInput, "id" | "parts"> & { text: string };

const timedOut = (sandboxId: string): TangleError =>
  new TangleError("TIMEOUT", "The agent did not finish in time", {
    nextStep: `Give it longer with --timeout. Sandbox ${sandboxId} keeps its files.`,
  });

export async function selectBackend(client: Client, request: SelectBackend): Promise<SelectedBackend> {
  if (await isHosted(client)) {
    // It cannot be asked, but its default is documented.
    const { type, model, profile } = request.backend ?? {};
    const named = type ?? asHarnessId(profile?.harness);
    const provider = model?.provider ?? "tangle";
    return { harness: named ?? "opencode", provider, model: model?.model, detected: !named };
  }
  return call(client, "POST /v1/backends/select", { body: request });
}

/**
 * Runs one turn with no run around it. A refused request throws; a later failure is returned in the outcome.
 * The client's signal cancels the turn, and what it had done by then is still reported.
 */
export async function runPrompt(
  client: Client,
  sandboxId: string,
  { text, ...options }: PromptRequest,
  onUpdate?: (update: PromptUpdate) => void,
): Promise<PromptOutcome> {
  const began = performance.now();
  const executionId = `exe_${crypto.randomUUID().replaceAll("-", "")}`;
  const params = await locateRuntime(client, sandboxId);
  // Our engine times a turn itself.
  const deadline = options.timeoutMs && (await isHosted(client)) ? AbortSignal.timeout(options.timeoutMs) : undefined;
  const fold = new PromptFold(onUpdate);
  const hangUp = new AbortController();
  let response: Response | undefined;

  // Closing the stream also cancels a turn, but loses its ending; so that is only the fallback.
  function cancel(): void {
    const giveUp = (): void => hangUp.abort(client.signal?.reason ?? timedOut(sandboxId));
    const input = { params, body: { executionId }, signal: hangUp.signal };
    setTimeout(giveUp, CANCEL_GRACE_MS).unref();
    if (response) callRaw(client, "POST /v1/sandboxes/{id}/runtime/agents/run/cancel", input).catch(giveUp);
    else giveUp();
  }
  client.signal?.throwIfAborted();
  for (const signal of [client.signal, deadline]) signal?.addEventListener("abort", cancel);
  try {
    response = await callRaw(client, "POST /v1/sandboxes/{id}/runtime/agents/run/stream", {
      params,
      body: { id: "default", parts: [{ type: "text", text: Buffer.from(text).toString("base64") }], ...options },
      headers: { ...ACCEPT_EVENTS, "x-execution-id": executionId },
      signal: hangUp.signal,
    });
    for await (const event of readEvents<TurnEvent>(response)) {
      fold.add(event);
      if (fold.done) break;
    }
  } finally {
    for (const signal of [client.signal, deadline]) signal?.removeEventListener("abort", cancel);
    hangUp.abort();
  }

  const cutShort = client.signal?.aborted
    ? new TangleError("CANCELLED", "The prompt was cancelled", workIsKept(sandboxId))
    : streamInterrupted("the agent finished", workIsKept(sandboxId));
  const outcome = fold.finish({ sandboxId, executionId, durationMs: Math.round(performance.now() - began) }, cutShort);
  if (outcome.failure && deadline?.aborted) return withFailure(outcome.result, timedOut(sandboxId));
  if (outcome.failure || !options.verify || outcome.result.verification) return outcome;
  return withFailure(outcome.result, new TangleError("UNSUPPORTED", "This host did not run the --verify check"));
}

export type PromptRunUpdate =
  PromptUpdate | CommonEvent | Extract<PromptEvent, { event: `${"sandbox" | "attempt"}.${string}` }>;
export type PromptRunRequest = Omit<StartRunInput, "kind"> & { spec: PromptSpecInput };

export interface PromptRun {
  run?: Run;
  /** Absent if the run goes on without this client, or stopped before it had a sandbox. */
  turn?: PromptOutcome;
  sandboxDeleted?: true;
}

/** Starts a prompt run and, unless detached, follows it to its end. Once it has a sandbox, a failure is in `turn`. */
export async function startPrompt(
  client: Client,
  request: PromptRunRequest,
  onUpdate: (update: PromptRunUpdate) => void,
  onStart?: (run: Run) => void,
): Promise<PromptRun> {
  if (await isHosted(client)) {
    refuseRunFlags(request);
    const { sandboxId, ...spec } = request.spec;
    const id = sandboxId ?? (await createSandbox(client, request.sandbox ?? {}, onUpdate)).id;
    return { turn: await runPrompt(client, id, { ...spec, secrets: request.secrets }, onUpdate) };
  }
  let fold = new PromptFold(onUpdate);
  const outcome: PromptRun = {};
  let { sandboxId } = request.spec;
  let executionId: string | undefined;
  let began = performance.now();
  let cutShort: TangleError | undefined;

  const watcher: RunWatcher<PromptEvent> = {
    onStart(run) {
      outcome.run = run;
      onStart?.(run);
    },
    onEvent({ at, ...update }) {
      if (/^(sandbox\.(created|chosen)|attempt\.chosen)$/.test(update.event))
        ({ sandboxId } = update.data as { sandboxId: string });
      if (update.event === "sandbox.deleted") outcome.sandboxDeleted = true;
      if (update.event === "execution.started") {
        // A turn that a server's restart cut short starts again, and only its last start counts.
        fold = new PromptFold(onUpdate);
        executionId = update.data.executionId;
        began = performance.now();
      }
      const isOfTheTurn = executionId && !/^(sandbox|run)\./.test(update.event);
      if (isOfTheTurn) fold.add(update as never);
      else onUpdate(update as PromptRunUpdate);
    },
  };
  try {
    outcome.run = await startRun(client, { ...request, kind: "prompt" }, watcher);
  } catch (thrown) {
    if (!outcome.run || !sandboxId || !(thrown instanceof TangleError)) throw thrown;
    cutShort = thrown;
  }
  if (request.detach || !sandboxId) return outcome;
  cutShort ??= TangleError.fromWire(outcome.run.error ?? { code: "INTERNAL", message: "The turn gave no result" });
  const durationMs = Math.round(performance.now() - began);
  return { ...outcome, turn: fold.finish({ sandboxId, executionId, durationMs }, cutShort) };
}
