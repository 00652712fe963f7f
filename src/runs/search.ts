// Listing runs: by filter, and with those that need the user first.
import type { RunFilter } from "../api/run.ts";
import type { RunRecord } from "../engine/store/runs.ts";
import type { Store } from "../engine/store/store.ts";

/** A question is open until a later run goes on with its conversation, or its sandbox goes. */
const UNANSWERED = `status = 'failed' AND kind = 'prompt' AND CASE doc ->> '$.error.code'
  WHEN 'APPROVAL_REQUIRED' THEN EXISTS (SELECT 1 FROM approvals
    WHERE approvals.id = runs.doc ->> '$.error.details.approval.id' AND approvals.doc ->> 'status' = 'pending'
      AND approvals.doc ->> 'expiresAt' > strftime('%Y-%m-%dT%H:%M:%fZ'))
  WHEN 'AWAITING_QUESTION' THEN EXISTS (SELECT 1 FROM sandboxes WHERE sandboxes.id = runs.doc ->> '$.state.sandboxId')
    AND NOT EXISTS (SELECT 1 FROM runs later WHERE later.rowid > runs.rowid AND later.kind = 'prompt'
      AND (later.doc ->> '$.spec.continues' = runs.id OR later.doc ->> '$.spec.sandboxId' = runs.doc ->> '$.state.sandboxId'))
  ELSE 0 END`;
const NEEDS_USER = ["status = 'waiting'", UNANSWERED, "status = 'interrupted'"];

const CONDITIONS: Record<string, string> = {
  session: "id IN (SELECT doc ->> 'runId' FROM executions WHERE doc ->> 'sessionId' = ?)",
  agent: "EXISTS (SELECT 1 FROM usage WHERE usage.runId = runs.id AND agent = ?)",
  search: "instr(lower(id || ' ' || ifnull(name, '') || ' ' || (doc ->> 'task')), lower(?)) > 0",
};

export const isUnanswered = ({ runs }: Store, { id, status }: RunRecord): boolean =>
  status === "failed" && runs.totals("1", `WHERE id = ? AND ${UNANSWERED}`, id).length > 0;

/** Leaves out the runs that other runs started. */
export function searchRuns({ runs }: Store, { order, limit, project, status, ...others }: RunFilter): RunRecord[] {
  const needsUser = status === "needs-user";
  // A plus before a column keeps SQLite from using its index, which here would match most runs.
  function newest(first?: string): RunRecord[] {
    const columns = { ...others, [first ? "+project" : "project"]: project, status: needsUser ? undefined : status };
    const given = Object.entries(columns).filter((entry): entry is [string, string] => entry[1] !== undefined);
    const own = given.map(([column]) => CONDITIONS[column] ?? `${column} = ?`);
    const conditions = ["+parentId IS NULL", ...(first ? [`(${first})`] : []), ...own].join(" AND ");
    return runs.find(`WHERE ${conditions} ORDER BY rowid DESC LIMIT ${limit}`, ...given.map(([, value]) => value));
  }
  if (order === "newest") return newest(needsUser ? NEEDS_USER.join(" OR ") : undefined);
  const groups = needsUser ? NEEDS_USER : [...NEEDS_USER, "status = 'running'", undefined];
  const found = new Map(groups.flatMap((group) => newest(group)).map((run) => [run.id, run]));
  return [...found.values()].slice(0, limit);
}
