// Serves a turn's Hub tools to its agent while that runs.

import type { CallToolResult, Tool } from "@modelcontextprotocol/sdk/types.js";
import { formatGrant, type HubApproval } from "../../api/hub.ts";
import { TangleError } from "../../base/errors.ts";
import { shellJoin } from "../../base/shell.ts";
import type { Service } from "../gateway/gateway.ts";
import type { Store } from "../store/store.ts";
import type { TurnPlan } from "../turns/plan.ts";
import { Work } from "../work.ts";
import { claimApproval } from "./approvals.ts";
import { type HubContext, withMcpClient } from "./connections.ts";
import type { ToolHandler } from "./endpoint.ts";
import type { Granted } from "./grants.ts";
import { allowWrites, decisionFor } from "./policies.ts";
import { type Action, findAction, findConnection, pathOf } from "./records.ts";

/** How long a call that is under way may take to finish, once the agent has gone. */
const FINISH_GRACE_MS = 3000;

function blocked(approval: HubApproval, { request }: TurnPlan): TangleError {
  const { id, actionPath, risk, sandboxId, sessionId } = approval;
  const grants = (request.connections ?? []).flatMap((grant) => ["--connection", formatGrant(grant)]);
  const resume = `tangle agent prompt ${shellJoin([sandboxId, "Continue", "--session", sessionId, ...grants])}`;
  return new TangleError("APPROVAL_REQUIRED", `${actionPath} needs your approval`, {
    cause: `it is a ${risk} action, and was not run`,
    nextStep: `Read its arguments with \`tangle hub approvals list\`. Once it is approved, go on with:\n${resume}`,
    fix: `tangle hub approvals approve ${id}`,
    details: { approval, resume },
  });
}

const refused = (message: string): TangleError => new TangleError("FORBIDDEN", message);

/** The action as it is now: it may have been revoked, denied or classed anew since the turn began. */
function permitted(store: Store, { connection, tool }: Action): Action {
  const action = findAction(findConnection(store, connection.id), tool.name);
  if (decisionFor(store, action) === "deny") throw refused(`${pathOf(action)} is denied by the user's policy`);
  return action;
}

/** The turn's Hub tools, as a service for its gateway. Disposing of it ends the calls that are still under way. */
export function openHub(
  context: HubContext,
  plan: TurnPlan,
  granted: Granted,
  onBlocked?: (failure: TangleError) => void,
): { serve: Service } & AsyncDisposable {
  const { store } = context;
  const { request, session } = plan;
  for (const { connectionId } of (request.allowWrites && request.connections) || []) {
    allowWrites(store, findConnection(store, connectionId));
  }
  const calls = new Work();
  const signal = AbortSignal.any([context.signal, calls.signal]);

  function requireApproval(action: Action, args: HubApproval["arguments"]): void {
    const approval = claimApproval(store, action, args, { sandboxId: session.sandboxId, sessionId: session.sessionId });
    if (approval.status === "used") return;
    if (approval.status === "denied") throw refused(`The user denied this call of ${approval.actionPath}`);
    onBlocked?.(blocked(approval, plan));
    throw refused(
      `${approval.actionPath} was not run: it needs approval. Ask the user to run \`tangle hub approvals approve ${approval.id}\` outside the sandbox, then make exactly the same call again`,
    );
  }

  /** The one place where a call reaches a connection. Never throws: a refusal is a result that the agent can read. */
  async function callTool(name: string, args: HubApproval["arguments"]): Promise<CallToolResult> {
    try {
      const asked = granted.get(name);
      if (!asked) throw refused(`${name} is not granted to this turn`);
      // The server is started first, so that one which cannot start spends no approval.
      return await withMcpClient(context, permitted(store, asked).connection, (mcp) => {
        signal.throwIfAborted();
        const action = permitted(store, asked);
        if (decisionFor(store, action) === "ask") requireApproval(action, args);
        return mcp.call(action.tool.name, args, signal);
      });
    } catch (thrown) {
      return { isError: true, content: [{ type: "text", text: TangleError.from(thrown).summary }] };
    }
  }

  const tools = [...granted].map(([name, { tool }]): Tool => {
    return { name, description: tool.description, inputSchema: tool.inputSchema, annotations: tool.annotations };
  });
  const serve = toolService(tools, callTool);
  return {
    serve: (call, stream) => calls.track(serve(call, stream)),
    async [Symbol.asyncDispose]() {
      await Promise.race([calls.finished(), Bun.sleep(FINISH_GRACE_MS)]);
      calls.cancel(new TangleError("CANCELLED", "The turn has ended"));
    },
  };
}

/** The MCP library is slow to load, so that waits for the first request. */
export function toolService(tools: Tool[], use: ToolHandler): Service {
  return async (call, stream) => (await import("./endpoint.ts")).serveMcp(call, stream, tools, use);
}
