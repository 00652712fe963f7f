// One turn's use of a budget. The most that a model call can cost is reserved before the call is sent.

import { type Usage, usageOf } from "../../api/usage.ts";
import { TangleError } from "../../base/errors.ts";
import { formatCost, formatCount } from "../../base/format.ts";
import type { ModelApi } from "../../base/names.ts";
import type { ModelTraits } from "../../harnesses/models.ts";
import type { ModelRequest } from "../gateway/model-request.ts";
import type { Pricing, Spend } from "../gateway/prices.ts";
import { InputBound } from "./input-bound.ts";
import { type Amounts, covers, each, type Ledger, NANO } from "./ledger.ts";
import { type OutputCap, outputCapOf } from "./output-cap.ts";
import { worstCase } from "./worst-case.ts";

export interface PendingCall {
  api: ModelApi;
  model: string;
  traits: ModelTraits;
  request: ModelRequest;
  body: Buffer;
  pricing: Pricing;
  /** The provider's own count of the input, if it will give one. */
  countInput(): Promise<number | undefined>;
  onWait?(reason: TangleError): void;
  signal: AbortSignal;
}

export interface Admission {
  /** With its output cap set. */
  request: ModelRequest;
  /** Its cap was lowered to leave room for others. An answer that reaches it is to be asked for again. */
  isShare: boolean;
  reachesCap(usage: Usage): boolean;
  /** Charges the call. Returns the error that ends the turn, if the answer was cut off at all that was left. */
  finish(spend: Spend): TangleError | undefined;
}

/** Few answers are longer, so a smaller share is not worth the risk of paying for one twice. */
const LEAST_SHARE_TOKENS = 8192;

const cappedTokens = ({ totalTokens, cacheReadInputTokens }: Usage): number => totalTokens - cacheReadInputTokens;

/** The largest cap that `fits`, which holds for all below it too. */
function largest({ least, wanted }: OutputCap, fits: (value: number) => boolean): number | undefined {
  if (!fits(least)) return undefined;
  let [low, high] = [least, wanted];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (fits(middle)) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** The turns that are open on each budget. */
const open = new Map<string, Set<Allowance>>();

export class Allowance implements Disposable {
  private readonly inputBound = new InputBound();
  private readonly peers: Set<Allowance>;
  private reportedTokens = 0;
  private longestAnswer = 0;
  /** Its last answer outgrew its share. */
  private needsAll = false;

  constructor(
    private readonly ledger: Ledger,
    private readonly accountId: string,
  ) {
    this.peers = (open.get(accountId) ?? new Set<Allowance>()).add(this);
    open.set(accountId, this.peers);
  }

  [Symbol.dispose](): void {
    this.peers.delete(this);
    if (this.peers.size === 0) open.delete(this.accountId);
  }

  private get capsDollars(): boolean {
    return Number.isFinite(this.ledger.balance(this.accountId).total.nanoUsd);
  }

  /** Reserves the call's cost, waiting if other calls hold the room. Throws if what is left could never cover it. */
  async admit(call: PendingCall): Promise<Admission> {
    const { ledger, accountId } = this;
    const { api, model, traits, request, body, countInput, onWait, signal } = call;
    const cap = outputCapOf(api, request, traits);
    const usdOf = worstCase(call);
    if (this.capsDollars && usdOf(1, 1) === null) throw priceUnknown(call);
    let input = body.length;
    const bound = (output: number): Amounts => ({
      iterations: 1,
      tokens: input + output * cap.answers,
      nanoUsd: Math.ceil((usdOf(input, output * cap.answers) ?? 0) * NANO),
    });
    if (!covers(this.share(), bound(cap.wanted))) input = this.inputBound.tighten(model, body, await countInput());

    while (true) {
      signal.throwIfAborted();
      const { free, total, spent, callsInFlight } = ledger.balance(accountId);
      const within = (room: Amounts): number | undefined => largest(cap, (tokens) => covers(room, bound(tokens)));
      const alone = within(each((unit) => total[unit] - spent[unit]));
      if (alone === undefined) throw this.exhausted("what is left cannot cover the next model call");
      const longest = Math.max(...Array.from(this.peers, ({ longestAnswer }) => longestAnswer));
      const least = this.needsAll ? alone : Math.min(alone, Math.max(LEAST_SHARE_TOKENS, 2 * longest));
      const affordable = within(free) ?? 0;
      if (affordable === 0 || (affordable < least && callsInFlight > 0)) {
        onWait?.(this.exhausted("the turn timed out waiting for the rest, which others had reserved"));
        await ledger.nextChange(accountId, signal);
        continue;
      }
      const output = Math.min(affordable, Math.max(least, within(this.share()) ?? 0));
      const isShare = output < (callsInFlight > 0 ? alone : affordable);
      const reservation = ledger.reserve(accountId, bound(output)) as string;
      const reachesCap = (usage: Usage): boolean => output < cap.wanted && usage.outputTokens >= output;
      const finish = (spend: Spend): TangleError | undefined => {
        this.charge(reservation, spend, body);
        if (spend.usage.outputTokens > 1) this.needsAll = isShare && reachesCap(spend.usage);
        if (isShare || !reachesCap(spend.usage)) return undefined;
        return this.exhausted("the model's answer was cut off at what was left");
      };
      return { request: cap.apply(output), isShare, reachesCap, finish };
    }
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

  /** What is free, divided among the turns that have no call in flight. */
  private share(): Amounts {
    const { free, callsInFlight } = this.ledger.balance(this.accountId);
    const turns = Math.max(1, this.peers.size - callsInFlight);
    return each((unit) => free[unit] / (unit === "iterations" ? 1 : turns));
  }

  private charge(reservation: string, { model, usage, counted, costUsd }: Spend, body: Buffer): void {
    const iterations = Number(usage.outputTokens > 0);
    const used = { iterations, tokens: cappedTokens(usage), nanoUsd: Math.round((costUsd ?? 0) * NANO) };
    const isPriced = costUsd !== null || !this.capsDollars;
    this.ledger.finishCall(this.accountId, reservation, counted && isPriced ? used : undefined);
    this.longestAnswer = Math.max(this.longestAnswer, usage.outputTokens);
    const measured = usage.totalTokens - usage.outputTokens;
    if (counted && measured > 0) this.inputBound.record(model, body, measured);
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

function priceUnknown({ model, pricing }: PendingCall): TangleError {
  const isPriced = pricing.of(model, { usage: usageOf() }) !== null;
  return new TangleError("PRICE_UNKNOWN", `--max-spend-usd cannot be held on ${model}`, {
    cause: isPriced ? "its fast mode has no known price" : "that model has no known price",
    nextStep: `Try \`tangle prices update\`, choose another --model, use --max-tokens, or add "prices": {"${model}": {"input": …, "output": …}} to config.json in the Tangle home, in dollars per million tokens.`,
  });
}
