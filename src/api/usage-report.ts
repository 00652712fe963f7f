// What has been spent on models, in all and broken down.
import * as v from "valibot";
import type { Routes } from "./route.ts";
import { CostUsd, Usage } from "./schemas.ts";

const UsageTotals = v.object({
  ...Usage.entries,
  /** Null if the cost of any call is unknown. */
  costUsd: CostUsd,
  /** What the other calls cost. */
  knownCostUsd: v.number(),
  /** A turn that is known only as a whole, as from an agent's own report, counts as one. */
  calls: v.number(),
  callsOfUnknownCost: v.number(),
});
export type UsageTotals = v.InferOutput<typeof UsageTotals>;

const NameIfKnown = v.nullable(v.string());

const UsageReport = v.object({
  ...UsageTotals.entries,
  /** In UTC, oldest first. */
  byDay: v.array(v.object({ day: v.string(), ...UsageTotals.entries })),
  /** These three have the most tokens first. */
  byProject: v.array(v.object({ project: NameIfKnown, ...UsageTotals.entries })),
  byAgent: v.array(v.object({ agent: NameIfKnown, ...UsageTotals.entries })),
  byModel: v.array(v.object({ model: NameIfKnown, ...UsageTotals.entries })),
});
export type UsageReport = v.InferOutput<typeof UsageReport>;

const Time = v.pipe(
  v.string(),
  v.check((text) => /^\d{4}-\d\d-\d\d/.test(text) && !Number.isNaN(Date.parse(text)), "must be an ISO date or time"),
);

export const USAGE_ROUTES = {
  "GET /v1/usage": {
    summary: "Total tokens and cost by day, project, agent and model",
    query: { since: v.optional(Time) },
    reply: UsageReport,
  },
} satisfies Routes;
