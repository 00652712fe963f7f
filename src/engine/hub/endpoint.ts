// A turn's granted tools as one streamable-http MCP server, with no state between requests.

import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import {
  CallToolRequestSchema,
  type CallToolResult,
  ListToolsRequestSchema,
  type Tool,
} from "@modelcontextprotocol/sdk/types.js";
import type { HubApproval } from "../../api/hub.ts";
import { TangleError } from "../../base/errors.ts";
import { VERSION } from "../../base/local-engine.ts";
import type { ModelReply } from "../../channel/protocol.ts";
import type { Context } from "../engine.ts";
import type { CallStream } from "../gateway/call-body.ts";
import type { HttpCall } from "../gateway/gateway.ts";
import { refuse } from "../gateway/model-request.ts";
import { claimApproval, type Requester } from "./approvals.ts";
import { withMcpClient } from "./connections.ts";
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

/** The one place where a call reaches a connection. Never throws: a refusal is a result that the agent can read. */
async function callTool(access: HubAccess, name: string, args: Arguments): Promise<CallToolResult> {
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

const MAX_REQUEST_BYTES = 4 * 1024 * 1024;

const toolsOf = ({ granted }: HubAccess): Tool[] =>
  [...granted].map(([name, { tool }]) => ({
    name,
    description: tool.description,
    inputSchema: tool.inputSchema,
    annotations: tool.annotations,
  }));

export const serveTools = (access: HubAccess, call: HttpCall, stream: CallStream): Promise<void> =>
  serveMcp(call, stream, toolsOf(access), (name, input) => callTool(access, name, input));

export async function serveMcp(
  { method, headers }: HttpCall,
  stream: CallStream,
  tools: Tool[],
  use: (name: string, input: Record<string, unknown>) => Promise<CallToolResult>,
): Promise<void> {
  if (method !== "POST") return refuse(stream, 405, "The Hub takes only POST");
  const body = await stream.collect(MAX_REQUEST_BYTES);
  if (!body) return refuse(stream, 413, "A call to the Hub can be 4 MiB at most");
  const server = new Server({ name: "tangle-hub", version: VERSION }, { capabilities: { tools: {} } });
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools }));
  server.setRequestHandler(CallToolRequestSchema, ({ params }) => use(params.name, params.arguments ?? {}));
  const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
  await server.connect(transport);
  try {
    const response = await transport.handleRequest(new Request("http://127.0.0.1/", { method, headers, body }));
    await stream.send({ status: response.status, headers: response.headers.toJSON() } satisfies ModelReply);
    await stream.writeAll(response.body ?? []);
  } finally {
    await server.close();
  }
}
