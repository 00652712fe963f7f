import type { HubDecision, HubPolicy, HubTool } from "../../api/hub.ts";
import type { ConnectionRecord, Store } from "../store/store.ts";
import { type Action, actionsOf, pathOf, riskOf } from "./records.ts";

const policyId = ({ connection, tool }: Action): string => `${connection.id}/${tool.name}`;

export function decisionFor({ policies }: Store, action: Action): HubDecision {
  const chosen = policies.get(policyId(action))?.decision;
  const risk = riskOf(action.tool);
  if (risk === "destructive" && chosen !== "deny") return "ask";
  return chosen ?? (risk === "read" ? "allow" : "ask");
}

export function setPolicy(store: Store, action: Action, decision: HubDecision, source: HubPolicy["source"]): HubPolicy {
  const subject = { connectionId: action.connection.id, actionPath: pathOf(action) };
  return store.policies.put({ id: policyId(action), ...subject, decision, source });
}

/** Allows the connection's write actions, except those that already have a policy. */
export function allowWrites(store: Store, connection: ConnectionRecord): void {
  for (const action of actionsOf(connection)) {
    const isOpen = riskOf(action.tool) === "write" && !store.policies.get(policyId(action));
    if (isOpen) setPolicy(store, action, "allow", "allow-writes");
  }
}

export function revertWrites({ policies }: Store, connection?: ConnectionRecord): HubPolicy[] {
  const candidates = connection ? policies.where("connectionId", connection.id) : policies.all();
  const reverted = candidates.filter(({ source }) => source === "allow-writes");
  for (const { id } of reverted) policies.delete(id);
  return reverted;
}

export function describeAction(store: Store, action: Action): HubTool {
  const { connection, tool } = action;
  const standing = { risk: riskOf(tool), decision: decisionFor(store, action) };
  return { path: pathOf(action), connectionId: connection.id, ...standing, description: tool.description };
}
