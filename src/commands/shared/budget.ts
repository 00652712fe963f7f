import type { Budget } from "../../api/budget.ts";
import { LIMITS } from "../../base/names.ts";
import { type FlagValues, flag } from "../../cli/flags.ts";

export const BUDGET_FLAGS = {
  maxTokens: flag.integer(
    "n",
    [1, Number.MAX_SAFE_INTEGER],
    "Stop before using more tokens than this in all; cache reads do not count",
  ),
  maxSpendUsd: flag.number("usd", [0.0001, LIMITS.budgetUsd], "Stop before spending more dollars than this in all"),
};

export function budgetOf({ maxTokens, maxSpendUsd }: FlagValues<typeof BUDGET_FLAGS>): Budget | undefined {
  return maxTokens || maxSpendUsd ? { maxTokens, maxUsd: maxSpendUsd } : undefined;
}
