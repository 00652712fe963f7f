// What a batch would do and cost, without running it.
import * as v from "valibot";
import type { Routes } from "../route.ts";
import { CostUsd, MaybeText, matching, PROGRESS_EVENTS } from "../schemas.ts";
import { BATCH_KEY } from "./names.ts";
import { BatchRequest } from "./request.ts";

const PlanRequest = v.strictObject({
  request: BatchRequest,
  /** The idempotency key. What its batch has finished is not counted. */
  key: v.optional(matching(BATCH_KEY)),
  /** Whose past runs to prefer. */
  project: MaybeText,
});
export type PlanRequest = v.InferOutput<typeof PlanRequest>;

/** The past executions, with the same agent and model, that a likely cost rests on. */
const CostBasis = v.object({
  scope: v.picklist(["this-project", "other-projects"]),
  runs: v.number(),
  executions: v.number(),
  meanUsd: v.number(),
  lowestUsd: v.number(),
  highestUsd: v.number(),
});
export type CostBasis = v.InferOutput<typeof CostBasis>;

const BackendPlan = v.object({
  id: v.string(),
  type: v.string(),
  model: MaybeText,
  executions: v.number(),
  likelyCostUsd: CostUsd,
  basis: v.nullable(CostBasis),
});
export type BackendPlan = v.InferOutput<typeof BackendPlan>;

const BatchPlan = v.object({
  totalTasks: v.number(),
  reps: v.number(),
  totalExecutions: v.number(),
  /** Those that would run: fewer than `totalExecutions` where the key's batch has done some. */
  executions: v.number(),
  checked: v.boolean(),
  backends: v.array(BackendPlan),
  /** Null if any backend's is. */
  likelyCostUsd: CostUsd,
});
export type BatchPlan = v.InferOutput<typeof BatchPlan>;

export const PLAN_ROUTES = {
  "POST /v1/batches/plan": {
    summary: "Check a batch and estimate its cost, without running it",
    body: PlanRequest,
    events: { ...PROGRESS_EVENTS, plan: BatchPlan },
  },
} satisfies Routes;
