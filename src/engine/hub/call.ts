// The one place where an agent's call is let through to a connection, or not.
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import type { HubApproval } from "../../api/hub.ts";
import { TangleError } from "../../base/errors.ts";
import type { Context } from "../engine.ts";
import { claimApproval, type Requester } from "./approvals.ts";
import { withMcpClient } from "./client-pool.ts";
import type { Granted } from "./grants.ts";
import { decisionFor } from "./policies.ts";
import { type Action, findAction, findConnection, pathOf } from "./records.ts";

export interface HubAccess {
  context: Context;
  granted: Granted;
  requester: Requester;
  onBlocked(approval: HubApproval): void;
}

type Arguments = HubApproval["arguments"];

const refused = (message: string): TangleError => new TangleError("FORBIDDEN", message);

/** The action as it is now: it may have been revoked, denied or classed anew since the turn began. */
function permitted({ context: { store } }: HubAccess, { connection, tool }: Action): Action {
  const action = findAction(findConnection(store, connection.id), tool.name);
  if (decisionFor(store, action) === "deny") throw refused(`${pathOf(action)} is denied by the user's policy`);
  return action;
}

function requireApproval({ context, requester, onBlocked }: HubAccess, action: Action, args: Arguments): void {
  const approval = claimApproval(context.store, action, args, requester);
  if (approval.status === "used") return;
  if (approval.status === "denied") throw refused(`The user denied this call of ${approval.actionPath}`);
  onBlocked(approval);
  throw refused(
    `${approval.actionPath} was not run: it needs approval. Ask the user to run \`tangle hub approvals approve ${approval.id}\` outside the sandbox, then make exactly the same call again`,
  );
}

/** Never throws: a refusal is a result that the agent can read. */
export async function callTool(access: HubAccess, name: string, args: Arguments): Promise<CallToolResult> {
  const { context } = access;
  try {
    const granted = access.granted.get(name);
    if (!granted) throw refused(`${name} is not granted to this turn`);
    // The server is started first, so that one which cannot start spends no approval.
    return await withMcpClient(context, permitted(access, granted).connection, (mcp) => {
      context.signal.throwIfAborted();
      const action = permitted(access, granted);
      if (decisionFor(context.store, action) === "ask") requireApproval(access, action, args);
      return mcp.call(action.tool.name, args, context.signal);
    });
  } catch (thrown) {
    return { isError: true, content: [{ type: "text", text: TangleError.from(thrown).summary }] };
  }
}
