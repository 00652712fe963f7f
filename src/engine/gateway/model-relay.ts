import { setTimeout as sleep } from "node:timers/promises";
import { TangleError } from "../../base/errors.ts";
import { giveWay } from "../../base/give-way.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import type { ModelCall } from "../../channel/protocol.ts";
import type { Config } from "../../formats/config.ts";
import { traitsOf } from "../../harnesses/models.ts";
import type { Admission, Allowance } from "../budget/allowance.ts";
import { inSeconds } from "../deadline.ts";
import { Work } from "../work.ts";
import { ModelCallAttempt } from "./model-call.ts";
import {
  askingForUsage,
  countInput,
  headersFor,
  type ModelRequest,
  type ModelStream,
  readRequest,
  refuse,
  sendReply,
} from "./model-request.ts";
import { pauseAfter } from "./patience.ts";
import { loadPricing, type Pricing, type Spend } from "./prices.ts";
import { modelSettings, type Provider } from "./providers.ts";
import type { Refusal } from "./refusals.ts";
import { type ModelRoute, routeOf } from "./routes.ts";
import { callUpstream } from "./upstream.ts";

/** Follows one call, where several may be open at once. */
export interface CallWatcher {
  onToolCall(): void;
  onSpend(spend: Spend): void;
}

export interface RelayOptions {
  provider: Provider;
  caller: CallerEnv;
  config: Config;
  home: string;
  allowance?: Allowance;
  /** Until when a failing provider is waited for, in epoch milliseconds. With none, only briefly. */
  deadline?: number;
  /** A rate limit is waited for only briefly, as the work can go elsewhere. */
  canMoveOn?: boolean;
  /** A call that may cost money is about to be sent. `onSpend` always follows. */
  onCall(): void;
  onSpend(spend: Spend): void;
  watchCall?(): CallWatcher | undefined;
  onWarning(message: string, code?: string): void;
  /** Nothing more can succeed with this provider. */
  onFatal(failure: TangleError): void;
}

interface Call {
  route: ModelRoute;
  model: string;
  request: ModelRequest;
  body: Buffer;
  headers: Record<string, string>;
  stream: ModelStream;
}

const WARNINGS_AT_ONCE = 3;
const WARNING_PAUSE_MS = 60_000;

/** The addresses that have answered this engine, and so are no mistake. */
const answered = new Set<string>();

/** Forwards one turn's model calls to one provider and counts them. The agent gets only a placeholder key. */
export class ModelRelay {
  readonly key: string;
  hasSucceeded = false;
  /** Why the conversation's latest call failed, if it did. */
  lastFailure?: TangleError;
  /** Set while the gateway delays a call, for a retry or a budget. A timeout is then not the agent's fault. */
  delayedBy?: TangleError;
  /** The largest request shows the conversation's model. Side calls on others, as for a title, may fail harmlessly. */
  private largest = { bytes: 0, model: "" };
  private readonly calls = new Work();
  private readonly sent = new Set<ModelCallAttempt>();
  private pricing?: Promise<Pricing>;
  private refusesOutputCap = false;
  private warnedAt = 0;
  /** What ended the turn. An agent may send again before it has been stopped. */
  private final?: TangleError;

  constructor(private readonly options: RelayOptions) {
    const { subscription, apis } = options.provider;
    // By this start an agent knows a Claude subscription's token, and words its requests to suit.
    this.key = `${subscription && apis.includes("messages") ? "sk-ant-oat01-" : ""}tangle-${crypto.randomUUID()}`;
  }

  get waitingForModel(): boolean {
    return this.calls.count > 0;
  }

  /** How long the provider has sent nothing, while it owes an answer. */
  get providerSilentMs(): number {
    const times = Array.from(this.sent, ({ heardAt }) => heardAt);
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

  private async forward({ method, path, headers }: ModelCall, stream: ModelStream): Promise<void> {
    this.calls.signal.addEventListener("abort", () => stream.close(), { signal: stream.signal });
    const asked = new URL(path, "http://gateway");
    const route = method === "POST" ? routeOf(this.options.provider, asked) : undefined;
    if (!route) return refuse(stream, 404, `The gateway does not forward ${method} ${asked.pathname}`);
    const read = await readRequest(stream);
    if (!read) return refuse(stream, 400, "The request must be a JSON object of at most 64 MiB");
    const call = { ...read, route, headers, stream, model: route.model ?? String(read.request.model) };
    if (!route.isFree && read.body.length > this.largest.bytes)
      this.largest = { bytes: read.body.length, model: call.model };
    try {
      await this.persist(call);
    } catch (thrown) {
      stream.signal.throwIfAborted();
      if (!(thrown instanceof TangleError)) throw thrown;
      // Every agent stops at a 400, where the real status would have it retry for minutes.
      await refuse(stream, 400, this.end(thrown).message);
    }
  }

  /** Tries until the agent has an answer or a refusal. Throws what should end the turn. */
  private async persist(call: Call): Promise<void> {
    const { provider, deadline = Number.POSITIVE_INFINITY, canMoveOn } = this.options;
    const { route, model, stream } = call;
    let rejected: string | undefined;
    for (let failures = 0; ; ) {
      if (this.final) throw this.final;
      const keyed = await this.keyedProvider(rejected);
      const outcome =
        "failure" in keyed ? keyed : await (route.isFree ? this.count(call, keyed) : this.attempt(call, keyed));
      if (!outcome) return;
      if (outcome === "again") continue;
      const { failure, status, connection } = outcome;
      if (status === 401 && provider.subscription && !rejected && "key" in keyed) {
        rejected = keyed.key;
        continue;
      }
      const isEssential = !route.isFree && model === this.largest.model;
      const isBrief = !isEssential || !Number.isFinite(deadline) || Boolean(canMoveOn && status === 429);
      if (!connection) answered.add(route.url.origin);
      const waitMs = pauseAfter(++failures, outcome, {
        deadline,
        isBrief,
        hasAnswered: answered.has(route.url.origin),
      });
      if (waitMs === undefined) {
        // Once the key has worked, a 403 is about one model, which the agent may do without.
        const isHopeless = failure.retryable || (status === 403 && !this.hasSucceeded);
        const isFatal = failure.code === "PROVIDER_BILLING" || (failure.code === "PROVIDER_AUTH" && status !== 403);
        if (isFatal || (isHopeless && isEssential)) throw failure;
        return sendReply(outcome, stream);
      }
      await this.pause(failure, failures, waitMs, stream.signal);
    }
  }

  private async pause(failure: TangleError, failures: number, waitMs: number, signal: AbortSignal): Promise<void> {
    if (failures <= WARNINGS_AT_ONCE || Date.now() - this.warnedAt > WARNING_PAUSE_MS) {
      const soFar = failures > WARNINGS_AT_ONCE ? `, after ${failures} attempts` : "";
      this.options.onWarning(`${failure.message}; trying again in ${inSeconds(waitMs)}${soFar}`, failure.code);
      this.warnedAt = Date.now();
    }
    this.delayedBy = failure;
    await sleep(waitMs, undefined, { signal });
  }

  private async keyedProvider(rejected?: string): Promise<Provider | Refusal> {
    const { provider } = this.options;
    try {
      const credential = await provider.subscription?.credential(rejected);
      return { ...provider, ...credential, headers: { ...provider.headers, ...credential?.headers } };
    } catch (thrown) {
      const failure = TangleError.from(thrown);
      if (!failure.retryable) throw failure;
      return { failure, status: 502, body: "", connection: "refused" };
    }
  }

  private async count({ route, headers, body, stream }: Call, provider: Provider): Promise<Refusal | undefined> {
    const init = { headers: headersFor(provider, route.api, headers), body, signal: stream.signal };
    const outcome = await callUpstream(provider, route.url, init as RequestInit, this.options.caller);
    return outcome instanceof Response ? void (await sendReply(outcome, stream)) : outcome;
  }

  private prices(): Promise<Pricing> {
    this.pricing ??= loadPricing(this.options.provider, this.options.config, this.options.home);
    return this.pricing;
  }

  private end(failure: TangleError): TangleError {
    this.final ??= failure;
    this.options.onFatal(this.final);
    return this.final;
  }

  private async admit(call: Call, provider: Provider, headers: Headers): Promise<Admission | undefined> {
    const { allowance, caller, config } = this.options;
    const { route, model, request, body, stream } = call;
    const admission = await allowance?.admit({
      ...{ api: route.api, model, request, body, signal: stream.signal },
      traits: traitsOf(model, modelSettings(config, provider, model)),
      pricing: await this.prices(),
      countInput: () => countInput({ provider, caller }, { route, request, headers }, stream.signal),
      onWait: (reason) => (this.delayedBy = reason),
    });
    if (this.delayedBy?.code === "BUDGET_EXHAUSTED") this.delayedBy = undefined;
    return admission;
  }

  private bodyOf({ route, request, body }: Call, admission: Admission | undefined): Buffer | string {
    const adapt = this.options.provider.subscription?.adapt;
    const capped = (route.takesOutputCap && admission?.request) || request;
    const adapted =
      adapt && route.takesOutputCap ? adapt(capped, Boolean(admission) && !this.refusesOutputCap) : capped;
    const sent = askingForUsage(route.api, adapted);
    return sent === request ? body : JSON.stringify(sent);
  }

  /** Nothing is reserved between attempts, so neither a long wait nor a crash during one costs anything. */
  private async attempt(call: Call, provider: Provider): Promise<Refusal | "again" | undefined> {
    const { caller, onCall, onSpend, watchCall } = this.options;
    const { route, model, stream } = call;
    const headers = headersFor(provider, route.api, call.headers);
    const admission = await this.admit(call, provider, headers);
    const watcher = watchCall?.();
    const isStreamed = call.request.stream === true || /stream[\w-]*$/i.test(route.url.pathname);
    const attempt = new ModelCallAttempt(provider, route, stream, isStreamed);
    onCall();
    this.sent.add(attempt);
    // Loading the prices goes on beside the call.
    const pricing = this.prices();
    try {
      await attempt.run({ headers, body: this.bodyOf(call, admission) }, caller, admission, watcher?.onToolCall);
    } finally {
      this.sent.delete(attempt);
      const { reading, failure } = attempt.result();
      const { extent } = attempt;
      if (model === this.largest.model && (failure || !stream.signal.aborted)) this.lastFailure = failure;
      const { usage, complete: counted } = reading;
      const prices = await pricing;
      // Answers come in bursts, and each is written to the database.
      await giveWay();
      const isVoid = counted && usage.totalTokens === 0;
      const costUsd = isVoid ? 0 : counted ? prices.of(model, reading) : null;
      const spend = { model, usage, counted, costUsd, pricedAs: isVoid ? undefined : prices.standIn(model) };
      const exhausted = admission?.finish(spend, extent);
      onSpend(spend);
      watcher?.onSpend(spend);
      const ending = exhausted ?? (!attempt.refusal && failure?.code === "PROVIDER_BILLING" && failure);
      if (ending) this.lastFailure = this.end(ending);
    }
    const { refusal, isDiscarded } = attempt;
    const refusesCap = provider.subscription?.mayRefuseOutputCap && refusal?.body.includes("max_output_tokens");
    if (refusesCap && !this.refusesOutputCap) {
      this.refusesOutputCap = true;
      return "again";
    }
    if (refusal) return refusal;
    this.delayedBy = undefined;
    this.hasSucceeded = true;
    answered.add(route.url.origin);
    return isDiscarded ? "again" : undefined;
  }
}
