// A turn's granted tools as one streamable-http MCP server, with no state between requests.
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import {
  CallToolRequestSchema,
  type CallToolResult,
  ListToolsRequestSchema,
  type Tool,
} from "@modelcontextprotocol/sdk/types.js";
import { VERSION } from "../../base/local-engine.ts";
import type { ModelReply } from "../../channel/protocol.ts";
import type { CallStream } from "../gateway/call-body.ts";
import type { HttpCall } from "../gateway/gateway.ts";
import { refuse } from "../gateway/model-request.ts";
import { callTool, type HubAccess } from "./call.ts";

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
