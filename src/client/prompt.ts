import type { SelectBackend, SelectedBackend, TurnEvent, TurnRequestInput } from "../api/prompt.ts";
import { PromptFold, type PromptOutcome, type PromptUpdate, withFailure } from "../api/prompt-fold.ts";
import { TangleError } from "../base/errors.ts";
import { HARNESS_IDS } from "../base/names.ts";
import { call, callRaw } from "./call.ts";
import type { Client } from "./client.ts";
import { ACCEPT_EVENTS, readEvents, streamInterrupted, workIsKept } from "./events.ts";
import { isHosted } from "./hosted/fit.ts";
import { locateRuntime } from "./sandboxes.ts";

const CANCEL_GRACE_MS = 15_000;

export type PromptRequest = Omit<TurnRequestInput, "id" | "parts"> & {
  text: string;
  /** Sending one again joins or replays that turn. */
  executionId?: string;
};

const timedOut = (sandboxId: string): TangleError =>
  new TangleError("TIMEOUT", "The agent did not finish in time", {
    nextStep: `Give it longer with --timeout. Sandbox ${sandboxId} keeps its files.`,
  });

export async function selectBackend(client: Client, request: SelectBackend): Promise<SelectedBackend> {
  if (await isHosted(client)) {
    // It cannot be asked, but its default is documented.
    const { type, model, profile } = request.backend ?? {};
    const named = type ?? HARNESS_IDS.find((id) => id === profile?.harness);
    return {
      harness: named ?? "opencode",
      provider: model?.provider ?? "tangle",
      model: model?.model,
      detected: !named,
    };
  }
  return call(client, "POST /v1/backends/select", { body: request });
}

/**
 * Runs one turn. A request that is refused throws; once the turn has begun, every ending is an outcome.
 * The client's signal cancels the turn, and what it had done by then is still reported.
 */
export async function runPrompt(
  client: Client,
  sandboxId: string,
  { text, executionId = `exe_${crypto.randomUUID().replaceAll("-", "")}`, ...options }: PromptRequest,
  onUpdate?: (update: PromptUpdate) => void,
): Promise<PromptOutcome> {
  const began = performance.now();
  const params = await locateRuntime(client, sandboxId);
  // Our engine times a turn itself.
  const deadline = options.timeoutMs && (await isHosted(client)) ? AbortSignal.timeout(options.timeoutMs) : undefined;
  const fold = new PromptFold(onUpdate);
  const hangUp = new AbortController();
  let response: Response | undefined;

  // Closing the stream also cancels a turn, but loses its ending; so that is only the fallback.
  const cancel = (): void => {
    const giveUp = (): void => hangUp.abort(client.signal?.reason ?? timedOut(sandboxId));
    if (!response) {
      giveUp();
      return;
    }
    setTimeout(giveUp, CANCEL_GRACE_MS).unref();
    const input = { params, body: { executionId }, signal: hangUp.signal };
    callRaw(client, "POST /v1/sandboxes/{id}/runtime/agents/run/cancel", input).catch(giveUp);
  };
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
