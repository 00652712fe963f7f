// Reports on what agents did, worked out from the records with no model.
import * as v from "valibot";
import { Text } from "../base/validate.ts";
import type { Routes } from "./route.ts";
import { CostUsd, JsonObject, MaybeText, QueryCount, Strings, Usage } from "./schemas.ts";

const counts = <const Name extends string>(...names: [Name, ...Name[]]) => v.entriesFromList(names, v.number());

/** Each list has the most frequent or the latest first, and is cut short where it is long. */
export const Findings = v.object({
  /** How long the sandboxes ran, and how much of that the turns took that have ended. */
  time: v.object(counts("runtimeMs", "turnsMs")),
  cost: v.object({ usage: Usage, costUsd: CostUsd }),
  turns: v.object(counts("total", "completed", "failed", "interrupted", "running")),
  toolCalls: v.object({
    ...counts("total", "failed"),
    byTool: v.array(v.object({ tool: v.string(), ...counts("count", "failed") })),
  }),
  failures: v.array(
    v.object({ sandboxId: v.string(), executionId: v.string(), code: v.string(), message: v.string() }),
  ),
  repeatedCommands: v.array(v.object({ command: v.string(), ...counts("count", "failed") })),
  refusedHosts: Strings,
});
export type Findings = v.InferOutput<typeof Findings>;

const SubjectType = v.picklist(["sandbox", "fleet"]);
const Subject = v.object({ type: SubjectType, id: Text });
export type Subject = v.InferOutput<typeof Subject>;

const CreateReport = v.object({
  subject: Subject,
  mode: v.optional(v.picklist(["deterministic", "agentic"]), "deterministic"),
  budget: v.optional(v.object({ maxUsd: v.optional(v.pipe(v.number(), v.minValue(0))) })),
  metadata: v.optional(JsonObject),
});

const Report = v.object({
  jobId: v.string(),
  subject: Subject,
  mode: v.string(),
  status: v.string(),
  billing: v.object({ billable: v.boolean(), costUsd: v.number(), maxUsd: v.optional(v.number()) }),
  result: v.nullable(Findings),
  error: v.nullable(v.string()),
  metadata: v.optional(JsonObject),
  createdAt: v.string(),
  updatedAt: v.string(),
  completedAt: v.nullable(v.string()),
});
export type Report = v.InferOutput<typeof Report>;

/** As it is stored, under its `jobId`. */
export type IntelligenceReport = Omit<Report, "jobId"> & { id: string };

export const INTELLIGENCE_ROUTES = {
  "POST /v1/intelligence/reports": {
    summary: "Report on a sandbox or a fleet",
    body: CreateReport,
    status: 201,
    reply: Report,
  },
  "GET /v1/intelligence/reports": {
    summary: "List reports, newest first",
    query: { subjectType: v.optional(SubjectType), subjectId: MaybeText, limit: v.optional(QueryCount, "20") },
    reply: v.object({ reports: v.array(Report) }),
  },
  "GET /v1/intelligence/reports/{id}": { summary: "Get a report", reply: Report },
} satisfies Routes;
