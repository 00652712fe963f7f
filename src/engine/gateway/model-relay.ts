import { usageOf } from "../../api/usage.ts";
import { TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import type { ModelApi } from "../../base/names.ts";
import type { ModelCall } from "../../channel/protocol.ts";
import type { Config } from "../../formats/config.ts";
import type { Admission, Allowance } from "../budget/allowance.ts";
import { inSeconds } from "../deadline.ts";
import { Work } from "../work.ts";
import { Meter } from "./meter.ts";
import {
  askingForUsage,
  countInput,
  headersFor,
  type ModelStream,
  readRequest,
  refuse,
  sendReply,
} from "./model-request.ts";
import { loadPricing, type Pricing, type Spend } from "./prices.ts";
import { type Provider, upstreamUrl } from "./providers.ts";
import { callUpstream, type Refusal, scrub, type UpstreamCall } from "./upstream.ts";

/** The only routes that get the real key, so that a sandbox cannot reach the provider's files, batches or account. */
const ROUTES: ReadonlyMap<string, { api: ModelApi; free?: boolean }> = new Map([
  ["/v1/messages", { api: "messages" }],
  ["/v1/messages/count_tokens", { api: "messages", free: true }],
  ["/v1/chat/completions", { api: "chat" }],
  ["/v1/responses", { api: "responses" }],
  ["/v1/responses/compact", { api: "responses" }],
]);

/** Follows one call, where several may be open at once. */
export interface CallWatcher {
  onToolCall(): void;
  onSpend(spend: Spend): void;
}

export interface RelayOptions {
  provider: Provider;
  caller: CallerEnv;
  config: Config;
  allowance?: Allowance;
  /** A call that may cost money is about to be sent. `onSpend` always follows. */
  onCall(): void;
  onSpend(spend: Spend): void;
  watchCall?(): CallWatcher | undefined;
  onWarning(message: string, code?: string): void;
  /** Nothing more can succeed with this provider. */
  onFatal(failure: TangleError): void;
}

type Outcome = Response | Refusal;

/** `model` is left out for a free call, such as counting tokens. */
type Purpose = Pick<UpstreamCall, "onMaybeCharged"> & { model?: string };

interface MeteredCall {
  api: ModelApi;
  model: string;
  admission?: Admission;
  watcher?: CallWatcher;
  send(purpose: Purpose): Promise<Outcome>;
}

const cutShort = ({ name }: Provider, cause?: string): TangleError =>
  new TangleError("PROVIDER_UNAVAILABLE", `${name} gave no whole answer`, {
    cause,
    nextStep: "Check the provider's base URL, or continue with --session.",
  });

/** Forwards one turn's model calls to one provider and counts them. The agent gets only a placeholder key. */
export class ModelRelay {
  readonly key = `tangle-${crypto.randomUUID()}`;
  /** Why the conversation's latest call failed, if it did. */
  lastFailure?: TangleError;
  /** Set while the gateway delays a call, for a retry or a budget. A timeout is then not the agent's fault. */
  delayedBy?: TangleError;
  /** The largest request shows the conversation's model. Side calls on others, as for a title, may fail harmlessly. */
  private largest = { bytes: 0, model: "" };
  private readonly calls = new Work();
  /** For each call that has been sent, when the provider was last heard. */
  private readonly lastHeard = new Set<() => number>();
  private pricing?: Promise<Pricing>;
  private hasSucceeded = false;
  /** The refusal that ended the turn. An agent may send again before it has been stopped. */
  private final?: Refusal;

  constructor(private readonly options: RelayOptions) {}

  get waitingForModel(): boolean {
    return this.calls.count > 0;
  }

  /** How long the provider has sent nothing, while it owes an answer. */
  get providerSilentMs(): number {
    const times = Array.from(this.lastHeard, (heardAt) => heardAt());
    return times.length > 0 ? performance.now() - Math.max(...times) : 0;
  }

  serve(call: ModelCall, stream: ModelStream): Promise<void> {
    return this.calls.track(this.forward(call, stream));
  }

  /** Aborts the calls that are still open, and resolves once all are counted. */
  async close(): Promise<void> {
    this.calls.cancel();
    await this.calls.finished();
  }

  private async forward(call: ModelCall, stream: ModelStream): Promise<void> {
    this.calls.signal.addEventListener("abort", () => stream.close(), { signal: stream.signal });
    const { pathname, search } = new URL(call.path, "http://gateway");
    const route = call.method === "POST" ? ROUTES.get(pathname) : undefined;
    if (!route || !this.options.provider.apis.includes(route.api)) {
      return refuse(stream, 404, `The gateway does not forward ${call.method} ${pathname}`);
    }
    const read = await readRequest(stream);
    if (!read) return refuse(stream, 400, "The request must be a JSON object of at most 64 MiB");
    const { api } = route;
    const url = upstreamUrl(this.options.provider, api, pathname);
    url.search ||= search;
    const headers = headersFor(this.options.provider, api, call.headers);
    const post = (body: Uint8Array | string, purpose: Purpose): Promise<Outcome> =>
      this.send(url, { method: "POST", headers, body }, stream.signal, purpose);
    if (route.free) return sendReply(await post(read.body, { onMaybeCharged() {} }), stream);

    const model = String(read.request.model);
    const watcher = this.options.watchCall?.();
    if (read.body.length > this.largest.bytes) this.largest = { bytes: read.body.length, model };
    let admission: Admission | undefined;
    try {
      const { signal } = stream;
      admission = await this.options.allowance?.admit({
        api,
        ...read,
        signal,
        pricing: await this.prices(),
        countInput: () => countInput(this.options, { api, request: read.request, headers }, signal),
        onWait: (reason) => (this.delayedBy = reason),
      });
      if (admission) this.delayedBy = undefined;
    } catch (thrown) {
      stream.signal.throwIfAborted();
      return sendReply(this.end(TangleError.from(thrown)), stream);
    }
    // Compaction takes no output cap.
    const capped = pathname.endsWith("/compact") ? undefined : admission?.request;
    const request = askingForUsage(api, capped ?? read.request);
    const body = request === read.request ? read.body : JSON.stringify(request);
    return this.relayMetered({ api, model, admission, watcher, send: (purpose) => post(body, purpose) }, stream);
  }

  private prices(): Promise<Pricing> {
    this.pricing ??= loadPricing(this.options.provider, this.options.config);
    return this.pricing;
  }

  /** Ends the turn, and gives the refusal that this call and any later one gets. */
  private end(failure: TangleError): Refusal {
    this.final ??= { failure, status: 400, body: "", fatal: true };
    this.options.onFatal(this.final.failure);
    return this.final;
  }

  private async relayMetered(
    { api, model, admission, watcher, send }: MeteredCall,
    stream: ModelStream,
  ): Promise<void> {
    const { provider, onCall, onSpend } = this.options;
    let outcome: Outcome | undefined;
    let meter: Meter | undefined;
    // False once the call may have cost something that was not measured.
    let counted = true;
    const sentAt = performance.now();
    const heardAt = (): number => meter?.heardAt ?? sentAt;
    onCall();
    this.lastHeard.add(heardAt);
    try {
      outcome = await send({ model, onMaybeCharged: () => (counted = false) });
      if (outcome instanceof Response) {
        meter = new Meter(
          api,
          outcome.headers.get("content-type")?.includes("event-stream") ?? false,
          watcher?.onToolCall,
        );
      } else if (outcome.fatal) this.end(outcome.failure);
      // Start loading the prices now, so that they are ready when the answer ends.
      this.prices();
      await sendReply(outcome, stream, meter);
    } finally {
      this.lastHeard.delete(heardAt);
      const reading = meter?.read();
      const refusal = outcome instanceof Response ? undefined : outcome;
      const cut =
        meter && !meter.finished && !stream.signal.aborted
          ? cutShort(provider, scrub(provider, meter.complaint) || undefined)
          : undefined;
      if (model === this.largest.model) this.lastFailure = refusal?.failure ?? cut;
      counted &&= Boolean(refusal || reading?.complete);
      const price = reading ? (await this.prices())(model, reading) : 0;
      const spend = { model, usage: reading?.usage ?? usageOf(), counted, costUsd: counted ? (price ?? null) : null };
      const exhausted = admission?.finish(spend);
      onSpend(spend);
      watcher?.onSpend(spend);
      if (exhausted) this.lastFailure = this.end(exhausted).failure;
    }
  }

  private async send(
    url: URL,
    init: RequestInit,
    signal: AbortSignal,
    { model, onMaybeCharged }: Purpose,
  ): Promise<Outcome> {
    if (this.final) return this.final;
    const { provider, caller, onWarning } = this.options;
    const onRetry = (failure: TangleError, waitMs: number): void => {
      this.delayedBy = failure;
      onWarning(`${failure.message}; trying again in ${inSeconds(waitMs)}`, failure.code);
    };
    const circumstances = {
      hasSucceeded: this.hasSucceeded,
      essential: model === this.largest.model,
      reserved: Boolean(this.options.allowance),
    };
    const outcome = await callUpstream({
      provider,
      caller,
      url,
      init,
      signal,
      ...circumstances,
      onRetry,
      onMaybeCharged,
    });
    this.delayedBy = undefined;
    this.hasSucceeded ||= outcome instanceof Response;
    return outcome;
  }
}
