// What has been spent on models, in all and broken down, and on compute.
import * as v from "valibot";
import type { Routes } from "./route.ts";
import { CostUsd, QueryCount, Usage } from "./schemas.ts";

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

const Grouping = v.picklist(["project", "agent", "model"]);
export type Grouping = v.InferOutput<typeof Grouping>;

/** What one project, agent or model used on one day. */
const DailyUse = v.object({
  day: v.string(),
  name: NameIfKnown,
  ...v.pick(UsageTotals, ["totalTokens", "knownCostUsd"]).entries,
});
export type DailyUse = v.InferOutput<typeof DailyUse>;

const Time = v.pipe(
  v.string(),
  v.check((text) => /^\d{4}-\d\d-\d\d/.test(text) && !Number.isNaN(Date.parse(text)), "must be an ISO date or time"),
);

/** Every sandbox counts while it runs, those of checks and batches too. The counts are of the listed ones, now. */
const ComputeUsage = v.object({
  ...v.entriesFromList(["computeMinutes", "activeSandboxes", "totalSandboxes", "gpuSeconds"], v.number()),
  /** Null if a GPU was used and config.json has no rate for one. */
  gpuCostUsd: CostUsd,
  periodStart: v.string(),
  periodEnd: v.string(),
});
export type ComputeUsage = v.InferOutput<typeof ComputeUsage>;

const IfLimited = v.nullable(v.number());

/** A server's quotas for the user. */
const Subscription = v.object({
  plan: v.string(),
  status: v.string(),
  currentPeriodEnd: v.string(),
  limits: v.object({
    maxConcurrentSandboxes: v.number(),
    ...v.entriesFromList(["maxSpendUsd", "maxMemoryMB", "maxDiskGB"], IfLimited),
  }),
  creditsUsedUsd: IfLimited,
  creditsAvailableUsd: IfLimited,
});
export type Subscription = v.InferOutput<typeof Subscription>;

export const USAGE_ROUTES = {
  "GET /usage": {
    summary: "Total compute and GPU time, this month unless `since` is given",
    query: { since: v.optional(Time) },
    reply: ComputeUsage,
  },
  "GET /subscription": { summary: "Get your quotas, or null on the local engine", reply: v.nullable(Subscription) },
  "GET /v1/usage": {
    summary: "Total tokens and cost by day, project, agent and model",
    query: { since: v.optional(Time) },
    reply: UsageReport,
  },
  "GET /v1/usage/daily": {
    summary: "Split each day's tokens and cost by project, agent or model",
    query: {
      by: v.optional(Grouping, "agent"),
      days: v.optional(v.pipe(QueryCount, v.minValue(1), v.maxValue(366)), "30"),
    },
    reply: v.object({ days: v.array(DailyUse) }),
  },
} satisfies Routes;
