import type { Usage } from "./schemas.ts";

export type { Usage };

export const tokenCount = (value: unknown): number =>
  Number.isFinite(value) && (value as number) > 0 ? (value as number) : 0;

/** Completes partial counts, which may come straight from a provider's or an agent's JSON. */
export function usageOf(counts: Partial<Usage> = {}): Usage {
  const inputTokens = tokenCount(counts.inputTokens);
  const outputTokens = tokenCount(counts.outputTokens);
  const cacheReadInputTokens = tokenCount(counts.cacheReadInputTokens);
  const cacheCreationInputTokens = tokenCount(counts.cacheCreationInputTokens);
  return {
    inputTokens,
    outputTokens,
    cacheReadInputTokens,
    cacheCreationInputTokens,
    reasoningTokens: tokenCount(counts.reasoningTokens),
    totalTokens: inputTokens + outputTokens + cacheReadInputTokens + cacheCreationInputTokens,
  };
}

export function addUsage(left: Usage, right: Usage): Usage {
  const sum = { ...left };
  for (const key of Object.keys(sum) as (keyof Usage)[]) sum[key] += right[key];
  return sum;
}

/** One unknown cost makes the sum unknown. */
export const addCost = (left: number | null, right: number | null): number | null =>
  left === null || right === null ? null : left + right;

export interface Cost {
  usage: Usage;
  /** Null when unknown. */
  costUsd: number | null;
}

export const noCost = (): Cost => ({ usage: usageOf(), costUsd: 0 });

export const sumCosts = (left: Cost, right: Cost): Cost => ({
  usage: addUsage(left.usage, right.usage),
  costUsd: addCost(left.costUsd, right.costUsd),
});
