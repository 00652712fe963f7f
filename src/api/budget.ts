import * as v from "valibot";
import { LIMITS } from "../base/names.ts";

const Count = v.pipe(v.number(), v.safeInteger(), v.minValue(1));

export const BudgetId = v.pipe(v.string(), v.regex(/^\w[\w.:-]{0,199}$/, "must be 1 to 200 letters, digits or ._:-"));

export const Budget = v.strictObject({
  /** Input, cache writes and output. Cache reads do not count. */
  maxTokens: v.optional(Count),
  maxUsd: v.optional(v.pipe(v.number(), v.gtValue(0), v.maxValue(LIMITS.budgetUsd))),
  /** Model calls. */
  maxIterations: v.optional(Count),
});
export type Budget = v.InferOutput<typeof Budget>;

/**
 * POST /v1/budgets opens a budget that turns share through `budgetId`, or moves the caps of the one with that id.
 * A child's caps are reserved from its parent until POST /v1/budgets/{id}/close. GET and DELETE work too.
 */
export const OpenBudget = v.strictObject({
  ...Budget.entries,
  id: v.optional(BudgetId),
  parentId: v.optional(BudgetId),
});
export type OpenBudget = v.InferOutput<typeof OpenBudget>;

type Figures<Value> = Record<"tokens" | "usd" | "iterations", Value>;

/** Where there is no cap, `total` and `free` are null. */
export interface BudgetState {
  id: string;
  parentId?: string;
  closed: boolean;
  total: Figures<number | null>;
  free: Figures<number | null>;
  reserved: Figures<number>;
  spent: Figures<number>;
}
