import * as v from "valibot";
import { LIMITS } from "../base/names.ts";
import type { Routes } from "./route.ts";
import { MaybeText, wholeNumber } from "./schemas.ts";

export const BudgetId = v.pipe(v.string(), v.regex(/^\w[\w.:-]{0,199}$/, "must be 1 to 200 letters, digits or ._:-"));

export const Budget = v.strictObject({
  /** Input, cache writes and output. Cache reads do not count. */
  maxTokens: v.optional(wholeNumber(1)),
  maxUsd: v.optional(v.pipe(v.number(), v.gtValue(0), v.maxValue(LIMITS.budgetUsd))),
  /** Model calls. */
  maxIterations: v.optional(wholeNumber(1)),
});
export type Budget = v.InferOutput<typeof Budget>;

const figures = <Value extends v.GenericSchema>(value: Value) =>
  v.object({ tokens: value, usd: value, iterations: value });

/** Where there is no cap, `total` and `free` are null. */
const BudgetState = v.object({
  id: v.string(),
  parentId: MaybeText,
  closed: v.boolean(),
  total: figures(v.nullable(v.number())),
  free: figures(v.nullable(v.number())),
  reserved: figures(v.number()),
  spent: figures(v.number()),
});
export type BudgetState = v.InferOutput<typeof BudgetState>;

export const BUDGET_ROUTES = {
  "POST /v1/budgets": {
    summary: "Open a budget that turns can share, or move the caps of the one with this id",
    body: v.strictObject({ ...Budget.entries, id: v.optional(BudgetId), parentId: v.optional(BudgetId) }),
    reply: BudgetState,
  },
  "GET /v1/budgets/{id}": { summary: "Get what a budget has spent and has left", reply: BudgetState },
  "POST /v1/budgets/{id}/close": { summary: "Close a budget, giving its parent back what is left", reply: BudgetState },
  "DELETE /v1/budgets/{id}": { summary: "Close and delete a budget", reply: BudgetState },
} satisfies Routes;
