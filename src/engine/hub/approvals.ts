// Approvals of Hub calls. Everything here is synchronous, so that two calls can never use one approval.

import type { HubApproval } from "../../api/hub.ts";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import type { Store } from "../store/store.ts";
import { type Action, pathOf, riskOf } from "./records.ts";

const LIFETIME_MS = 24 * 60 * 60_000;
const MAX_PENDING = 100;

export type Requester = Pick<HubApproval, "sandboxId" | "sessionId">;

const expiry = (): string => new Date(Date.now() + LIFETIME_MS).toISOString();

export const isFrom = (approval: HubApproval, { sandboxId, sessionId }: Requester): boolean =>
  approval.sandboxId === sandboxId && approval.sessionId === sessionId;

/** The approvals that have not expired. It deletes the others. */
export function currentApprovals({ approvals }: Store): HubApproval[] {
  return approvals.all().filter(({ id, expiresAt }) => {
    const isCurrent = Date.parse(expiresAt) > Date.now();
    if (!isCurrent) approvals.delete(id);
    return isCurrent;
  });
}

/** Uses up an approval of exactly this call, and returns it as `used`. Else returns a pending or denied request. */
export function claimApproval(
  store: Store,
  action: Action,
  args: HubApproval["arguments"],
  requester: Requester,
): HubApproval {
  const actionPath = pathOf(action);
  const all = currentApprovals(store);
  const alike = all.filter((one) => one.actionPath === actionPath && Bun.deepEquals(one.arguments, args, true));
  const own = alike.find((one) => one.status !== "used" && isFrom(one, requester));
  if (own?.status === "denied") return own;
  const approved = own?.status === "approved" ? own : alike.find(({ status }) => status === "approved");
  if (approved) return store.approvals.put({ ...approved, status: "used" });
  if (own) return own;
  if (all.filter((one) => one.status === "pending" && isFrom(one, requester)).length >= MAX_PENDING) {
    throw new TangleError("LIMIT_EXCEEDED", `This session already has ${MAX_PENDING} calls waiting for approval`);
  }
  return store.approvals.put({
    id: newId("apr"),
    connectionId: action.connection.id,
    actionPath,
    risk: riskOf(action.tool),
    arguments: args,
    status: "pending",
    ...requester,
    createdAt: new Date().toISOString(),
    expiresAt: expiry(),
  });
}

/** An answer can be changed until the call has been made. */
export function answerApproval(store: Store, id: string, status: "approved" | "denied"): HubApproval {
  const approval = currentApprovals(store).find((one) => one.id === id);
  const advice = { fix: "tangle hub approvals list" };
  if (!approval) throw new TangleError("NOT_FOUND", `There is no approval ${id}, or it has expired`, advice);
  if (approval.status === "used") throw new TangleError("INVALID_STATE", `Approval ${id} has been used`, advice);
  return store.approvals.put({ ...approval, status, expiresAt: expiry() });
}
