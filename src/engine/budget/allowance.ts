// One turn's use of its budget and its quota. The most that a model call can cost is reserved before the call is sent.

import { type Usage, usageOf } from "../../api/usage.ts";
import { TangleError } from "../../base/errors.ts";
import { formatCost, formatCount } from "../../base/format.ts";
import type { ModelApi } from "../../base/names.ts";
import type { ModelTraits } from "../../harnesses/models.ts";
import type { ModelRequest } from "../gateway/model-request.ts";
import type { Pricing, Spend } from "../gateway/prices.ts";
import { InputBound } from "./input-bound.ts";
import { type Amounts, covers, each, type Ledger, NANO, NOTHING, type SpendQuota } from "./ledger.ts";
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

/** The most that a call which failed can have done. */
export type Extent = "unbegun" | { outputTokens: number };

export interface Admission {
  /** With its output cap set. */
  request: ModelRequest;
  /** Its cap was lowered to leave room for others. An answer that reaches it is to be asked for again. */
  isShare: boolean;
  reachesCap(usage: Usage): boolean;
  /**
   * Charges the call. One that was not counted is charged for its `extent`, or else all that it reserved.
   * Returns the error that ends the turn, if the answer was cut off at all that was left.
   */
  finish(spend: Spend, extent?: Extent): TangleError | undefined;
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

/** The turns that are open on each budget or quota, by its name. */
const open = new Map<string, Set<Allowance>>();

/** Something that a call must fit. A turn's budget has the same shape as a quota. */
type Cap = SpendQuota;

function budgetCap(ledger: Ledger, accountId: string): Cap {
  function exhausted(why: string): TangleError {
    const { total, spent } = ledger.balance(accountId);
    const used = [
      Number.isFinite(total.tokens) && `${formatCount(spent.tokens)} of ${formatCount(total.tokens)} tokens`,
      Number.isFinite(total.nanoUsd) && `${formatCost(spent.nanoUsd / NANO)} of ${formatCost(total.nanoUsd / NANO)}`,
      Number.isFinite(total.iterations) && `${spent.iterations} of ${total.iterations} model calls`,
    ];
    return new TangleError("BUDGET_EXHAUSTED", "The budget ran out", {
      cause: `${used.filter(Boolean).join(" and ")} spent, and ${why}`,
      nextStep:
        "Any work so far is kept. Go on with a larger --max-tokens or --max-spend-usd: for a prompt, with --continue.",
    });
  }
  return { name: accountId, ledger, accountId, exhausted };
}

const capsDollars = ({ ledger, accountId }: Cap): boolean => Number.isFinite(ledger.balance(accountId).total.nanoUsd);
const leastOf = (amounts: Amounts[]): Amounts => each((unit) => Math.min(...amounts.map((one) => one[unit])));

/** Reserves in all of them or in none. Returns what replaces the reservations with what was used. */
function reserveIn(caps: Cap[], amounts: Amounts): (spend: Spend, atMost: Amounts) => void {
  // A budget may have been closed, which throws. It comes first, so nothing has been reserved by then.
  const held = caps.map((cap) => {
    const { ledger, accountId } = cap;
    return { ledger, accountId, needsPrice: capsDollars(cap), call: ledger.reserve(accountId, amounts) as string };
  });
  return ({ usage, counted, costUsd }, atMost) => {
    const iterations = Number(usage.outputTokens > 0);
    const used = { iterations, tokens: cappedTokens(usage), nanoUsd: Math.round((costUsd ?? 0) * NANO) };
    for (const { ledger, accountId, needsPrice, call } of held)
      ledger.finishCall(accountId, call, counted && (costUsd !== null || !needsPrice) ? used : atMost);
  };
}

export class Allowance implements Disposable {
  private readonly inputBound = new InputBound();
  private readonly caps: Cap[];
  private reportedTokens = 0;
  private longestAnswer = 0;
  /** Its last answer outgrew its share. */
  private needsAll = false;

  /** It needs a budget's id, a quota or both. */
  constructor(
    ledger: Ledger,
    accountId: string | undefined,
    private readonly quota: SpendQuota | undefined = ledger.quota,
  ) {
    this.caps = [accountId === undefined ? [] : budgetCap(ledger, accountId), quota ?? []].flat();
    for (const { name } of this.caps) open.set(name, (open.get(name) ?? new Set<Allowance>()).add(this));
  }

  [Symbol.dispose](): void {
    for (const { name } of this.caps) {
      open.get(name)?.delete(this);
      if (open.get(name)?.size === 0) open.delete(name);
    }
  }

  /** Reserves the call's cost, waiting if other calls hold the room. Throws if what is left could never cover it. */
  async admit(call: PendingCall): Promise<Admission> {
    const { api, model, traits, request, body, countInput, onWait, signal } = call;
    const cap = outputCapOf(api, request, traits);
    const usdOf = worstCase(call);
    if (this.caps.some(capsDollars) && usdOf(1, 1) === null) throw priceUnknown(call, Boolean(this.quota));
    let input = body.length;
    const bound = (output: number): Amounts => ({
      iterations: 1,
      tokens: input + output * cap.answers,
      nanoUsd: Math.ceil((usdOf(input, output * cap.answers) ?? 0) * NANO),
    });
    const within = (room: Amounts): number => largest(cap, (tokens) => covers(room, bound(tokens))) ?? 0;
    if (!covers(this.share(), bound(cap.wanted))) input = this.inputBound.tighten(model, body, await countInput());

    while (true) {
      signal.throwIfAborted();
      const rooms = this.caps.map((of) => {
        const { free, total, spent, callsInFlight } = of.ledger.balance(of.accountId);
        return { of, callsInFlight, now: within(free), alone: within(each((unit) => total[unit] - spent[unit])) };
      });
      const tightest = rooms.reduce((least, room) => (room.alone < least.alone ? room : least));
      const { alone } = tightest;
      const exhausted = (why: string): TangleError => tightest.of.exhausted(why);
      if (alone === 0) {
        const usd = capsDollars(tightest.of) ? `${formatCost(bound(0).nanoUsd / NANO)} or ` : "";
        const most = `${usd}${formatCount(input)} tokens`;
        throw exhausted(`what is left cannot cover the next model call: its input to ${model} may take ${most}`);
      }
      const peers = this.caps.flatMap(({ name }) => [...(open.get(name) ?? [])]);
      const longest = Math.max(...peers.map(({ longestAnswer }) => longestAnswer));
      const least = this.needsAll ? alone : Math.min(alone, Math.max(LEAST_SHARE_TOKENS, 2 * longest));
      const affordable = Math.min(...rooms.map(({ now }) => now));
      const mayFreeMore = rooms.some(({ now, callsInFlight }) => now < alone && callsInFlight > 0);
      if (affordable === 0 || (affordable < least && mayFreeMore)) {
        onWait?.(exhausted("the turn timed out waiting for the rest, which others had reserved"));
        await this.nextChange(signal);
        continue;
      }
      const output = Math.min(affordable, Math.max(least, within(this.share())));
      const isShare = output < (mayFreeMore ? alone : affordable);
      const charge = reserveIn(this.caps, bound(output));
      const reachesCap = (usage: Usage): boolean => output < cap.wanted && usage.outputTokens >= output;
      const mostUsed = ({ usage }: Spend, extent: Extent): Amounts =>
        extent === "unbegun" ? NOTHING : bound(Math.min(output, Math.max(extent.outputTokens, usage.outputTokens)));
      const finish = (spend: Spend, extent: Extent = { outputTokens: output }): TangleError | undefined => {
        charge(spend, mostUsed(spend, extent));
        this.learnFrom(spend, body);
        if (spend.usage.outputTokens > 1) this.needsAll = isShare && reachesCap(spend.usage);
        if (isShare || !reachesCap(spend.usage)) return undefined;
        return exhausted("the model's answer was cut off at what was left");
      };
      return { request: cap.apply(output), isShare, reachesCap, finish };
    }
  }

  /** For an agent that calls its vendor itself: charges its running total, and returns an error if none is left. */
  chargeReport(usage: Usage): TangleError | undefined {
    const tokens = Math.max(0, cappedTokens(usage) - this.reportedTokens);
    this.reportedTokens += tokens;
    const spentOut = this.caps.filter(({ ledger, accountId }) => {
      ledger.charge(accountId, { tokens, nanoUsd: 0, iterations: Number(tokens > 0) });
      const { total, spent } = ledger.balance(accountId);
      return spent.tokens >= total.tokens || spent.iterations >= total.iterations;
    });
    return spentOut[0]?.exhausted("that is by the agent's own reports");
  }

  /** What is free, divided among the turns that have no call in flight. */
  private share(): Amounts {
    const shares = this.caps.map(({ name, ledger, accountId }) => {
      const { free, callsInFlight } = ledger.balance(accountId);
      const turns = Math.max(1, (open.get(name)?.size ?? 0) - callsInFlight);
      return each((unit) => free[unit] / (unit === "iterations" ? 1 : turns));
    });
    return leastOf(shares);
  }

  private async nextChange(signal: AbortSignal): Promise<void> {
    const over = new AbortController();
    const either = AbortSignal.any([signal, over.signal]);
    try {
      await Promise.race(this.caps.map(({ ledger, accountId }) => ledger.nextChange(accountId, either)));
    } finally {
      over.abort();
    }
  }

  private learnFrom({ model, usage, counted }: Spend, body: Buffer): void {
    this.longestAnswer = Math.max(this.longestAnswer, usage.outputTokens);
    const measured = usage.totalTokens - usage.outputTokens;
    if (counted && measured > 0) this.inputBound.record(model, body, measured);
  }
}

function priceUnknown({ model, pricing }: PendingCall, hasQuota: boolean): TangleError {
  const isPriced = pricing.of(model, { usage: usageOf() }) !== null;
  const cause = isPriced ? "its fast mode has no known price" : "that model has no known price";
  if (hasQuota) {
    const nextStep = "Choose another --model, or ask the server's operator to add its price to config.json.";
    return new TangleError("PRICE_UNKNOWN", `This server's spend quota cannot be held on ${model}`, {
      cause,
      nextStep,
    });
  }
  return new TangleError("PRICE_UNKNOWN", `--max-spend-usd cannot be held on ${model}`, {
    cause,
    nextStep: `Try \`tangle prices update\`, choose another --model, use --max-tokens, or add "prices": {"${model}": {"input": …, "output": …}} to config.json in the Tangle home, in dollars per million tokens.`,
  });
}
