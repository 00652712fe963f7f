// One attempt at a model call: it is sent, metered, and passed to the agent unless it is better sent again.
import { usageOf } from "../../api/usage.ts";
import { TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import type { Admission, Extent } from "../budget/allowance.ts";
import { Meter, type Reading } from "./meter.ts";
import { type ModelStream, sendHead } from "./model-request.ts";
import { type Provider, scrub } from "./providers.ts";
import { type Refusal, refusalInStream } from "./refusals.ts";
import type { ModelRoute } from "./routes.ts";
import { callUpstream, unanswered } from "./upstream.ts";

/** Agents give up on a call after five minutes of silence. */
const MAX_HOLD_MS = 2 * 60_000;
/** A provider that takes on a streamed call soon says so. One that hangs up sooner than this has not begun it. */
const UNBEGUN_MS = 5000;
/** Well above what models write in a second, hidden thinking included, and what a byte of their stream holds. */
const MOST_TOKENS = { perSecond: 500, perByte: 0.1 };

const noAnswer = (provider: Provider, opening: string): TangleError =>
  new TangleError("PROVIDER_UNAVAILABLE", `${provider.name} gave no whole answer`, {
    cause: scrub(provider, opening) || undefined,
    nextStep: "Check the provider's base URL, or continue with --session.",
  });

/** Some proxies call a real answer HTML too, so the response is left unread. */
async function webPageIn(response: Response): Promise<string | undefined> {
  if (!response.headers.get("content-type")?.startsWith("text/html")) return undefined;
  const reading = response.clone().text();
  const text = (await reading.catch(() => "")).trim();
  return text.startsWith("<") ? text : undefined;
}

export class ModelCallAttempt {
  /** The agent has been sent nothing, and is still owed an answer. */
  refusal?: Refusal;
  /** The answer reached a share of the budget that it could have passed, so the agent has been sent nothing. */
  isDiscarded = false;
  private meter?: Meter;
  private heardBytes = 0;
  private readonly sentAt = performance.now();

  constructor(
    private readonly provider: Provider,
    private readonly route: ModelRoute,
    private readonly stream: ModelStream,
    private readonly isStreamed: boolean,
  ) {}

  get heardAt(): number {
    return this.meter?.heardAt ?? this.sentAt;
  }

  /** `onToolCall` comes before the agent is sent the first of the answer's tool calls. */
  async run(init: RequestInit, caller: CallerEnv, admission?: Admission, onToolCall?: () => void): Promise<void> {
    const { provider, route, stream } = this;
    const response = await callUpstream(provider, route.url, { ...init, signal: stream.signal }, caller);
    if (!(response instanceof Response)) {
      this.refusal = response;
      return;
    }
    const page = await webPageIn(response);
    if (page) {
      // A page for maintenance, or a wrong address, which is told by its never having answered.
      this.refusal = { failure: noAnswer(provider, page.slice(0, 300)), status: 502, body: "", connection: "refused" };
      return;
    }
    const meter = new Meter(route.api, response.headers.get("content-type") ?? "");
    this.meter = meter;
    const holdUntil = admission?.isShare ? performance.now() + MAX_HOLD_MS : 0;
    let held: Uint8Array[] | undefined = [];
    let announce = onToolCall;
    async function deliver(chunks: Uint8Array[]): Promise<void> {
      if (held) await sendHead(response as Response, stream);
      held = undefined;
      if (meter.hasToolCall) {
        announce?.();
        announce = undefined;
      }
      for (const bytes of chunks) await stream.write(bytes);
    }
    try {
      for await (const bytes of response.body ?? []) {
        meter.feed(bytes);
        this.heardBytes += bytes.length;
        held?.push(bytes);
        if (held && meter.error && !meter.hasOutput) break;
        if (!held || (meter.hasOutput && performance.now() > holdUntil)) await deliver(held ?? [bytes]);
      }
    } catch (error) {
      if (!held || stream.signal.aborted) throw error;
      this.refusal = unanswered(provider, route.url, error, true);
    }
    if (!held || this.refusal) return;
    const { usage } = meter.read();
    const early = meter.error && !meter.hasOutput && refusalInStream(provider, meter.error);
    // An agent has its own ways with a fault of the request, such as compacting one that is too long.
    if (early && early.failure.code !== "AGENT_FAILED") this.refusal = early;
    else if (admission?.isShare && admission.reachesCap(usage)) this.isDiscarded = true;
    else await deliver(held);
  }

  /** How far a call with no count can have got, where the way that it ended tells. Read it as it ends. */
  get extent(): Extent | undefined {
    const isHungUp = this.isStreamed && !this.meter && this.refusal?.connection === "dropped";
    if (isHungUp && performance.now() - this.sentAt < UNBEGUN_MS) return "unbegun";
    if (!this.meter?.error) return undefined;
    const seconds = (this.heardAt - this.sentAt) / 1000;
    return {
      outputTokens: Math.ceil(Math.max(seconds * MOST_TOKENS.perSecond, this.heardBytes * MOST_TOKENS.perByte)),
    };
  }

  /** What it used, and why it gave the agent no whole answer. */
  result(): { reading: Reading; failure?: TangleError } {
    const { provider, meter, refusal } = this;
    const reading = meter?.read() ?? { usage: usageOf(), complete: false };
    // Nothing more is billed for a call that failed before any output.
    reading.complete ||= refusal ? refusal.connection !== "dropped" : Boolean(meter?.error && !meter.hasOutput);
    if (refusal || !meter || this.stream.signal.aborted) return { reading, failure: refusal?.failure };
    if (meter.error) return { reading, failure: refusalInStream(provider, meter.error).failure };
    if (meter.finished) return { reading };
    return { reading, failure: noAnswer(provider, meter.opening) };
  }
}
