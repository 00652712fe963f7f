// One turn's use of a budget. The most that a model call can cost is reserved before the call is sent.

import { type Usage, usageOf } from "../../api/usage.ts";
import { TangleError } from "../../base/errors.ts";
import { formatCost, formatCount } from "../../base/format.ts";
import type { ModelApi } from "../../base/names.ts";
import type { ModelRequest } from "../gateway/model-request.ts";
import type { Pricing, Spend } from "../gateway/prices.ts";
import { InputBound } from "./input-bound.ts";
import { type Amounts, covers, each, type Ledger, NANO } from "./ledger.ts";
import { outputCapOf } from "./output-cap.ts";

export interface PendingCall {
  api: ModelApi;
  request: ModelRequest;
  body: Uint8Array;
  pricing: Pricing;
  /** The provider's own count of the input, if it will give one. */
  countInput(): Promise<number | undefined>;
  onWait?(reason: TangleError): void;
  signal: AbortSignal;
}

export interface Admission {
  /** With its output cap set. */
  request: ModelRequest;
  /** Charges the call. Returns the error that ends the turn, if a cap that the budget lowered cut the answer off. */
  finish(spend: Spend): TangleError | undefined;
}

const cappedTokens = ({ totalTokens, cacheReadInputTokens }: Usage): number => totalTokens - cacheReadInputTokens;

/** The most that such a call can cost: its input may all be written to the cache, at the dearer rate. */
function worstCaseUsd(pricing: Pricing, model: string, input: number, outputTokens: number): number | null {
  const priceOf = (counts: Partial<Usage>, longCacheWrites: number): number | null =>
    pricing(model, { usage: usageOf({ ...counts, outputTokens }), longCacheWrites, complete: true });
  const plain = priceOf({ inputTokens: input }, 0);
  const cached = [0, input].map((long) => priceOf({ cacheCreationInputTokens: input }, long) ?? 0);
  return plain === null ? null : Math.max(plain, ...cached);
}

/** The largest number from `least` to `most` that `fits`, which holds for all below it too. */
function largest(least: number, most: number, fits: (value: number) => boolean): number | undefined {
  if (!fits(least)) return undefined;
  let [low, high] = [least, most];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (fits(middle)) low = middle;
    else high = middle - 1;
  }
  return low;
}

export class Allowance {
  private readonly inputBound = new InputBound();
  private reportedTokens = 0;

  constructor(
    private readonly ledger: Ledger,
    private readonly accountId: string,
  ) {}

  get capsDollars(): boolean {
    return Number.isFinite(this.ledger.balance(this.accountId).total.nanoUsd);
  }

  /** Reserves the call's cost, waiting if other calls hold the room. Throws if what is left could never cover it. */
  async admit({ api, request, body, pricing, countInput, onWait, signal }: PendingCall): Promise<Admission> {
    const { ledger, accountId } = this;
    const model = String(request.model);
    const cap = outputCapOf(api, request);
    if (this.capsDollars && worstCaseUsd(pricing, model, 1, 1) === null) throw priceUnknown(model);
    let input = body.length;
    const bound = (output: number): Amounts => ({
      iterations: 1,
      tokens: input + output * cap.answers,
      nanoUsd: Math.ceil((worstCaseUsd(pricing, model, input, output * cap.answers) ?? 0) * NANO),
    });

    let output = cap.wanted;
    let reservation = ledger.reserve(accountId, bound(output));
    if (!reservation) input = this.inputBound.tighten(model, body, await countInput());
    while (!reservation) {
      signal.throwIfAborted();
      const { free, total, spent, callsInFlight } = ledger.balance(accountId);
      const affordable = largest(cap.least, cap.wanted, (tokens) => covers(free, bound(tokens)));
      const unspent = each((unit) => total[unit] - spent[unit]);
      if (!covers(unspent, bound(cap.least))) throw this.exhausted("what is left cannot cover the next model call");
      // Lowering the cap while other calls are in flight could cut off an answer that there will be room for.
      if (affordable === undefined || (affordable < cap.wanted && callsInFlight > 0)) {
        onWait?.(this.exhausted("the turn timed out waiting for the rest, which others had reserved"));
        await ledger.nextChange(accountId, signal);
        continue;
      }
      output = affordable;
      reservation = ledger.reserve(accountId, bound(output));
    }

    const finish = ({ usage, counted, costUsd }: Spend): TangleError | undefined => {
      const used = { iterations: 1, tokens: cappedTokens(usage), nanoUsd: Math.round((costUsd ?? 0) * NANO) };
      ledger.finishCall(accountId, reservation, counted ? used : undefined);
      const measured = usage.totalTokens - usage.outputTokens;
      if (counted && measured > 0) this.inputBound.record(model, body, measured);
      const wasCutOff = output < cap.wanted && usage.outputTokens >= output;
      return wasCutOff ? this.exhausted("the model's answer was cut off at what was left") : undefined;
    };
    return { request: cap.apply(output), finish };
  }

  /** For an agent that calls its vendor itself: charges its running total, and returns an error if none is left. */
  chargeReport(usage: Usage): TangleError | undefined {
    const tokens = Math.max(0, cappedTokens(usage) - this.reportedTokens);
    this.reportedTokens += tokens;
    this.ledger.charge(this.accountId, { tokens, nanoUsd: 0, iterations: Number(tokens > 0) });
    const { total, spent } = this.ledger.balance(this.accountId);
    const isLeft = spent.tokens < total.tokens && spent.iterations < total.iterations;
    return isLeft ? undefined : this.exhausted("that is by the agent's own reports");
  }

  private exhausted(why: string): TangleError {
    const { total, spent } = this.ledger.balance(this.accountId);
    const used = [
      Number.isFinite(total.tokens) && `${formatCount(spent.tokens)} of ${formatCount(total.tokens)} tokens`,
      Number.isFinite(total.nanoUsd) && `${formatCost(spent.nanoUsd / NANO)} of ${formatCost(total.nanoUsd / NANO)}`,
      Number.isFinite(total.iterations) && `${spent.iterations} of ${total.iterations} model calls`,
    ];
    return new TangleError("BUDGET_EXHAUSTED", "The budget ran out", {
      cause: `${used.filter(Boolean).join(" and ")} spent, and ${why}`,
      nextStep: "The work so far is kept. Go on with a new budget, in the same session or under the same batch key.",
    });
  }
}

function priceUnknown(model: string): TangleError {
  return new TangleError("PRICE_UNKNOWN", `--max-spend-usd cannot be held on ${model}`, {
    cause: "that model has no known price",
    nextStep: `Choose another --model, use --max-tokens, or add "prices": {"${model}": {"input": …, "output": …}} to config.json in the Tangle home, in dollars per million tokens.`,
  });
}
