import type { Budget } from "../../api/budget.ts";
import { LIMITS } from "../../base/names.ts";
import type { Flags, FlagValues } from "../../cli/flags.ts";

export const BUDGET_FLAGS = {
  maxTokens: {
    type: "integer",
    value: "n",
    min: 1,
    max: Number.MAX_SAFE_INTEGER,
    description: "Stop before using more tokens than this in all; cache reads do not count",
  },
  maxSpendUsd: {
    type: "number",
    value: "usd",
    min: 0.0001,
    max: LIMITS.budgetUsd,
    description: "Stop before spending more dollars than this in all",
  },
} as const satisfies Flags;

export function budgetOf({ maxTokens, maxSpendUsd }: FlagValues<typeof BUDGET_FLAGS>): Budget | undefined {
  return maxTokens || maxSpendUsd ? { maxTokens, maxUsd: maxSpendUsd } : undefined;
}
