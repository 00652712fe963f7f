import * as v from "valibot";
import { LIMITS } from "./names.ts";

export const Budget = v.strictObject({
  /** Input, cache writes and output. Cache reads do not count. */
  maxTokens: v.optional(v.pipe(v.number(), v.safeInteger(), v.minValue(1))),
  maxUsd: v.optional(v.pipe(v.number(), v.gtValue(0), v.maxValue(LIMITS.budgetUsd))),
});
export type Budget = v.InferOutput<typeof Budget>;
