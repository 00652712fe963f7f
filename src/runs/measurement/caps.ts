// A cap on a whole measurement. Its replays go one at a time, each on a budget of no more than is left.
import type { Budget } from "../../api/budget.ts";
import type { GraphReport } from "../../api/graph/report.ts";
import { LIMITS } from "../../base/names.ts";
import type { GraphBudget } from "../../formats/graph/graph.ts";
import type { Spend } from "../../graph/measurement.ts";

export const spendOf = ({ budget }: GraphReport): Spend => ({
  tokens: budget?.spent.tokens ?? 0,
  usd: budget?.spent.usd ?? 0,
});

export function leftOf({ maxTokens = Infinity, maxUsd = Infinity }: Budget, spends: Spend[]): Spend {
  const total = (unit: keyof Spend): number => spends.reduce((sum, spend) => sum + spend[unit], 0);
  return { tokens: maxTokens - total("tokens"), usd: maxUsd - total("usd") };
}

/** The graph's own budget, or less. A run cannot drop a dollar cap that it had, so then it gets the highest. */
export function budgetWithin(left: Spend, own: GraphBudget, earlier: GraphBudget | undefined): Partial<GraphBudget> {
  const maxUsd = Math.min(left.usd, own.maxUsd ?? (earlier?.maxUsd ? LIMITS.budgetUsd : Infinity));
  return { maxTokens: Math.min(left.tokens, own.maxTokens), ...(Number.isFinite(maxUsd) && { maxUsd }) };
}

/** The run met the measurement's cap, which says nothing of the arm, and not a cap of its own. */
export function wasCutShort({ error, budget }: GraphReport, own: GraphBudget): boolean {
  // Those with `raise` are caps on visits and time.
  if (error?.code !== "BUDGET_EXHAUSTED" || error.details?.raise || !budget) return false;
  const { total, spent } = budget;
  const [tokens, usd] = [total.tokens ?? Infinity, total.usd ?? Infinity];
  const [tokensLowered, usdLowered] = [tokens < own.maxTokens, usd < (own.maxUsd ?? LIMITS.budgetUsd)];
  if (spent.tokens === 0) return tokensLowered || usdLowered;
  return spent.usd / usd > spent.tokens / tokens ? usdLowered : tokensLowered;
}
