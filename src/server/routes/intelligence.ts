import type { IntelligenceReport, Report, Subject } from "../../api/intelligence.ts";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import type { Context } from "../../engine/engine.ts";
import { findFleet, sandboxesOf } from "../../engine/fleets/records.ts";
import { findingsOn } from "../../engine/intelligence/findings.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import type { SandboxRecord } from "../../engine/store/store.ts";
import type { Handlers } from "../handlers.ts";

const MAX_KEPT = 1000;

const describe = ({ id, ...report }: IntelligenceReport): Report => ({ jobId: id, ...report });

/** The table also holds the stretches of compute time, which have no subject. */
const NEWEST_FIRST = "WHERE subjectId IS NOT NULL ORDER BY rowid DESC";

function resolve(context: Context, { type, id }: Subject): { subject: Subject; sandboxes: SandboxRecord[] } {
  if (type === "fleet") return { subject: { type, id }, sandboxes: sandboxesOf(context, findFleet(context, id)) };
  const sandbox = findSandbox(context, id);
  return { subject: { type, id: sandbox.id }, sandboxes: [sandbox] };
}

export const intelligenceHandlers: Handlers<"Intelligence"> = {
  async "POST /v1/intelligence/reports"({ context, body }) {
    const { mode, budget, metadata } = body;
    if (mode === "agentic") {
      throw new TangleError("UNSUPPORTED", "--mode agentic is not supported", {
        cause: "reports are worked out from the records, with no model",
        nextStep: "Leave out --mode.",
      });
    }
    const { reports } = context.store;
    const createdAt = new Date().toISOString();
    const { subject, sandboxes } = resolve(context, body.subject);
    const result = await findingsOn(context, sandboxes);
    const completedAt = new Date().toISOString();
    const report = reports.put({
      ...{ id: newId("job"), subject, mode, status: "completed", result, error: null, metadata },
      billing: { billable: false, costUsd: 0, maxUsd: budget?.maxUsd },
      ...{ createdAt, updatedAt: completedAt, completedAt },
    });
    for (const { id } of reports.find(`${NEWEST_FIRST} LIMIT -1 OFFSET ${MAX_KEPT}`)) reports.delete(id);
    return describe(report);
  },
  "GET /v1/intelligence/reports"({ context: { store }, query: { subjectType, subjectId, limit } }) {
    const ids = subjectId && [subjectId, store.sandboxes.latest("name", subjectId)?.id];
    const matching = store.reports
      .find(NEWEST_FIRST)
      .filter(({ subject }) => subject.type === (subjectType ?? subject.type) && (!ids || ids.includes(subject.id)));
    return { reports: matching.slice(0, limit).map(describe) };
  },
  "GET /v1/intelligence/reports/{id}"({ context, params: { id } }) {
    const report = context.store.reports.get(id);
    if (report?.subject) return describe(report);
    throw new TangleError("NOT_FOUND", `There is no report ${id}`, { fix: "tangle intelligence list" });
  },
};
