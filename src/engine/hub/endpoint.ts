// Tools as one streamable-http MCP server, with no state between requests.

import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import {
  CallToolRequestSchema,
  type CallToolResult,
  ListToolsRequestSchema,
  type Tool,
} from "@modelcontextprotocol/sdk/types.js";
import { VERSION } from "../../base/local-engine.ts";
import type { ModelCall } from "../../channel/protocol.ts";
import { type ModelStream, refuse, sendReply } from "../gateway/model-request.ts";

const MAX_REQUEST_BYTES = 4 * 1024 * 1024;

export type ToolHandler = (name: string, input: Record<string, unknown>) => Promise<CallToolResult>;

export async function serveMcp(
  { method, headers }: ModelCall,
  stream: ModelStream,
  tools: Tool[],
  use: ToolHandler,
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
    await sendReply(response, stream);
  } finally {
    await server.close();
  }
}
