import type { Stream } from "../../contract/channel/stream.ts";
import type { Config } from "../../contract/config.ts";
import { TangleError } from "../../contract/errors.ts";
import type { ModelCall, ModelReply } from "../../contract/guest.ts";
import type { CallerEnv } from "../../contract/local-engine.ts";
import { LIMITS, type ModelApi } from "../../contract/names.ts";
import { type Usage, usageOf } from "../../contract/usage.ts";
import { inSeconds } from "../deadline.ts";
import { Meter } from "./meter.ts";
import { loadPricing, type Pricing } from "./prices.ts";
import { type Provider, upstreamUrl } from "./providers.ts";
import { callUpstream, type Refusal, scrub, type UpstreamCall } from "./upstream.ts";

/** The real key opens nothing else: not the provider's files, batches or account. */
const ROUTES: ReadonlyMap<string, { api: ModelApi; free?: boolean }> = new Map([
  ["/v1/messages", { api: "messages" }],
  ["/v1/messages/count_tokens", { api: "messages", free: true }],
  ["/v1/chat/completions", { api: "chat" }],
  ["/v1/responses", { api: "responses" }],
  ["/v1/responses/compact", { api: "responses" }],
]);

const DROPPED_HEADERS =
  /^(host|connection|keep-alive|te|upgrade|expect|cookie|authorization|x-api-key|(proxy|content|transfer)-.*|accept-encoding)$/i;
const RETURNED_HEADERS = /^(content-type|(x-)?request-id)$/;

export interface Spend {
  model: string;
  usage: Usage;
  /** False when the provider may have charged for more than `usage`. */
  counted: boolean;
  /** Null when the call is not counted, or the model has no price. */
  costUsd: number | null;
}

export interface PassTerms {
  provider: Provider;
  caller: CallerEnv;
  config: Config;
  /** A call that may cost money is about to be sent. `onSpend` always follows. */
  onCall(): void;
  onSpend(spend: Spend): void;
  onWarning(message: string, code?: string): void;
  /** Nothing more can succeed with this provider. */
  onFatal(failure: TangleError): void;
}

/** A call that costs nothing names no model. */
type Purpose = Pick<UpstreamCall, "onLost"> & { model?: string };

interface ModelRequest {
  model?: unknown;
  stream?: unknown;
  stream_options?: object;
}

export async function refuse(stream: Stream, status: number, message: string): Promise<void> {
  await answer(stream, status, JSON.stringify({ type: "error", error: { type: "invalid_request_error", message } }));
}

async function answer(stream: Stream, status: number, body: string): Promise<void> {
  await stream.send({ status, headers: { "content-type": "application/json" } } satisfies ModelReply);
  await stream.write(Buffer.from(body));
}

async function relay(outcome: Response | Refusal, stream: Stream, meter?: Meter): Promise<void> {
  if (!(outcome instanceof Response)) {
    // Every agent stops at a 400, where the real status would have it retry for minutes.
    return outcome.fatal ? refuse(stream, 400, outcome.failure.message) : answer(stream, outcome.status, outcome.body);
  }
  const headers = Object.fromEntries([...outcome.headers].filter(([name]) => RETURNED_HEADERS.test(name)));
  await stream.send({ status: outcome.status, headers } satisfies ModelReply);
  for await (const bytes of outcome.body ?? []) {
    meter?.feed(bytes);
    await stream.write(bytes);
  }
}

const cutShort = ({ name }: Provider, cause?: string): TangleError =>
  new TangleError("PROVIDER_UNAVAILABLE", `${name} gave no whole answer`, {
    cause,
    nextStep: "Check the provider's base URL, or continue with --session.",
  });

async function readRequest(stream: Stream): Promise<{ body: Buffer; request: ModelRequest } | undefined> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream.bytes()) {
    size += chunk.length;
    if (size > LIMITS.inputFileBytes) return undefined;
    chunks.push(chunk);
  }
  const body = Buffer.concat(chunks);
  try {
    const request = JSON.parse(body.toString());
    return request && typeof request === "object" ? { body, request } : undefined;
  } catch {
    return undefined;
  }
}

/** One turn's right to call one provider, under a placeholder key that is worth nothing anywhere else. */
export class ModelPass {
  readonly key = `tangle-${crypto.randomUUID()}`;
  /** Why the conversation's latest call failed, if it did. */
  lastFailure?: TangleError;
  /** The conversation is what makes the largest requests; a title or summary on another model may fail harmlessly. */
  private largest = { bytes: 0, model: "" };
  private readonly calls = new Set<Promise<void>>();
  private readonly closing = new AbortController();
  private pricing?: Promise<Pricing>;
  private proven = false;
  /** The refusal that ended the turn. An agent may send again before it has been stopped. */
  private final?: Refusal;

  constructor(private readonly terms: PassTerms) {}

  get waitingForModel(): boolean {
    return this.calls.size > 0;
  }

  serve(call: ModelCall, stream: Stream): Promise<void> {
    const served = this.forward(call, stream).finally(() => this.calls.delete(served));
    this.calls.add(served);
    return served;
  }

  /** Cuts the calls still open, and resolves once all are counted. */
  async close(): Promise<void> {
    this.closing.abort();
    await Promise.allSettled(this.calls);
  }

  private async forward(call: ModelCall, stream: Stream): Promise<void> {
    const cut = (): void => stream.close();
    this.closing.signal.addEventListener("abort", cut, { signal: stream.signal });
    const { pathname, search } = new URL(call.path, "http://gateway");
    const route = call.method === "POST" ? ROUTES.get(pathname) : undefined;
    if (!route || !this.terms.provider.apis.includes(route.api)) {
      return refuse(stream, 404, `The gateway does not forward ${call.method} ${pathname}`);
    }
    const read = await readRequest(stream);
    if (!read) return refuse(stream, 400, "The request must be a JSON object of at most 64 MiB");
    const { request } = read;
    // Chat Completions reports no usage in a stream unless asked.
    const body =
      route.api === "chat" && request.stream
        ? JSON.stringify({ ...request, stream_options: { ...request.stream_options, include_usage: true } })
        : read.body;
    const url = upstreamUrl(this.terms.provider, route.api, pathname);
    url.search ||= search;
    const init = { method: "POST", headers: this.headersFor(call, route.api), body };
    const model = String(request.model);
    if (route.free) return relay(await this.send(url, init, stream, { onLost() {} }), stream);
    if (body.length > this.largest.bytes) this.largest = { bytes: body.length, model };
    return this.relayMetered((call) => this.send(url, init, stream, call), stream, route.api, model);
  }

  private async relayMetered(
    send: (call: Purpose) => Promise<Response | Refusal>,
    stream: Stream,
    api: ModelApi,
    model: string,
  ): Promise<void> {
    const { provider, config, onCall, onSpend, onFatal } = this.terms;
    let outcome: Response | Refusal | undefined;
    let meter: Meter | undefined;
    let counted = true;
    onCall();
    try {
      outcome = await send({ model, onLost: () => (counted = false) });
      if (outcome instanceof Response) {
        meter = new Meter(api, outcome.headers.get("content-type")?.includes("event-stream") ?? false);
      } else if (outcome.fatal) {
        this.final = outcome;
        onFatal(outcome.failure);
      }
      this.pricing ??= loadPricing(provider, config);
      await relay(outcome, stream, meter);
    } finally {
      const reading = meter?.read();
      const refusal = outcome instanceof Response ? undefined : outcome;
      const cut =
        meter && !meter.finished && !stream.signal.aborted
          ? cutShort(provider, scrub(provider, meter.complaint) || undefined)
          : undefined;
      if (model === this.largest.model) this.lastFailure = refusal?.failure ?? cut;
      counted &&= Boolean(refusal || reading?.complete);
      const price = reading ? (await this.pricing)?.(model, reading) : 0;
      onSpend({ model, usage: reading?.usage ?? usageOf(), counted, costUsd: counted ? (price ?? null) : null });
    }
  }

  private async send(
    url: URL,
    init: RequestInit,
    { signal }: Stream,
    { model, onLost }: Purpose,
  ): Promise<Response | Refusal> {
    if (this.final) return this.final;
    const { provider, caller, onWarning } = this.terms;
    const onRetry = (failure: TangleError, waitMs: number): void =>
      onWarning(`${failure.message}; trying again in ${inSeconds(waitMs)}`, failure.code);
    const standing = { proven: this.proven, essential: model === this.largest.model };
    const outcome = await callUpstream({ provider, caller, url, init, signal, ...standing, onRetry, onLost });
    this.proven ||= outcome instanceof Response;
    return outcome;
  }

  private headersFor(call: ModelCall, api: ModelApi): Headers {
    const { key, bearer } = this.terms.provider;
    const headers = new Headers(Object.entries(call.headers).filter(([name]) => !DROPPED_HEADERS.test(name)));
    headers.set("content-type", "application/json");
    if (key && api === "messages" && !bearer) headers.set("x-api-key", key);
    else if (key) headers.set("authorization", `Bearer ${key}`);
    return headers;
  }
}
