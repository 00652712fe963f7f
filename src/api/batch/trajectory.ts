// The part of Harbor's Agent Trajectory Interchange Format (ATIF) that we write. It refuses unknown fields.
import * as v from "valibot";
import type { Routes } from "../route.ts";
import { MaybeText } from "../schemas.ts";
import { ExecutionKey } from "./result.ts";

const Fields = v.record(v.string(), v.unknown());

const Step = v.object({
  /** From 1. */
  step_id: v.number(),
  source: v.picklist(["system", "user", "agent"]),
  message: v.string(),
  tool_calls: v.optional(v.array(v.object({ tool_call_id: v.string(), function_name: v.string(), arguments: Fields }))),
  observation: v.optional(
    v.object({
      results: v.array(v.object({ source_call_id: v.string(), content: v.string(), extra: v.optional(Fields) })),
    }),
  ),
});
export type TrajectoryStep = v.InferOutput<typeof Step>;

const Trajectory = v.object({
  schema_version: v.literal("ATIF-v1.8"),
  session_id: v.string(),
  agent: v.object({ name: v.string(), version: v.string(), model_name: MaybeText }),
  steps: v.array(Step),
  notes: MaybeText,
  final_metrics: v.object({
    /** Cached ones included. */
    total_prompt_tokens: v.number(),
    total_completion_tokens: v.number(),
    total_cached_tokens: v.number(),
    total_cost_usd: v.nullable(v.number()),
    total_steps: v.number(),
  }),
  extra: Fields,
});
export type Trajectory = v.InferOutput<typeof Trajectory>;

export const TRAJECTORY_ROUTES = {
  "GET /v1/batches/{id}/trajectories": {
    summary: "Read each transcript of a batch as an ATIF trajectory",
    events: { trajectory: v.object({ ...ExecutionKey.entries, trajectory: Trajectory }) },
  },
} satisfies Routes;
