// One open MCP session with a connection's server. Whatever comes back has the credentials taken out.

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport, StreamableHTTPError } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { RequestOptions } from "@modelcontextprotocol/sdk/shared/protocol.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { type CallToolResult, CallToolResultSchema, McpError, type Tool } from "@modelcontextprotocol/sdk/types.js";
import type { HubServer } from "../../api/hub.ts";
import { messageOf, TangleError } from "../../base/errors.ts";
import { VERSION } from "../../base/local-engine.ts";
import { formsOf, mapTexts, maskForms } from "../../base/mask.ts";
import { proxyFor } from "../../base/user-proxy.ts";
import { inSeconds, withDeadline } from "../deadline.ts";
import type { Context } from "../engine.ts";
import { admitHubServer, fetchChecked } from "../remote/guards.ts";
import { StdioTransport, spawnServer } from "./stdio-transport.ts";

/** Long enough for npx to fetch a server first. */
const START_TIMEOUT_MS = 60_000;
const CALL_TIMEOUT_MS = 10 * 60_000;
const MAX_TOOLS = 10_000;
export const MAX_ERROR_LENGTH = 2100;
/** A shorter value is a setting such as `true`, and masking it would garble results. */
const MIN_CREDENTIAL_LENGTH = 8;

export interface McpClient {
  title?: string;
  tools: Tool[];
  /** False once the server has gone, or has forgotten the session. */
  isOpen: boolean;
  call(tool: string, args: Record<string, unknown>, signal: AbortSignal): Promise<CallToolResult>;
  close(): Promise<void>;
}

function credentialsOf(server: HubServer): string[] {
  if (server.transport === "stdio") return Object.values(server.env);
  const { password, searchParams } = new URL(server.url);
  const headers = Object.values(server.headers).flatMap((value) => [value, value.replace(/^\S+\s+/, "")]);
  return [...headers, password, ...searchParams.values()];
}

/** An error may quote the command line or the address too, and either can hold a credential. */
const wordsOf = (server: HubServer): string[] =>
  server.transport === "stdio" ? server.command.slice(1) : [server.url, new URL(server.url).pathname];

const isLong = (value: string): boolean => value.length >= MIN_CREDENTIAL_LENGTH;

type Reach = Pick<Context, "caller" | "remote" | "signal">;

function transportTo(server: HubServer, { caller, remote }: Reach): Transport {
  if (server.transport === "stdio") {
    const env = { PATH: caller.PATH, HOME: caller.HOME, ...server.env };
    return new StdioTransport(() => spawnServer(server.command, server.cwd, env));
  }
  return new StreamableHTTPClientTransport(new URL(server.url), {
    requestInit: { headers: server.headers },
    // Following a redirect would hand the headers to a host that the user did not choose.
    fetch(url, init) {
      const options = { ...init, redirect: "manual", proxy: proxyFor(new URL(url), caller)?.href } as const;
      return remote ? fetchChecked({ caller }, remote, new URL(url), options) : fetch(url, options);
    },
  });
}

export async function connectAndListTools(
  client: Client,
  transport: Transport,
  options: RequestOptions,
): Promise<Tool[]> {
  await client.connect(transport, options);
  const tools: Tool[] = [];
  if (!client.getServerCapabilities()?.tools) return tools;
  let cursor: string | undefined;
  do {
    const page = await client.listTools({ cursor }, options);
    tools.push(...page.tools);
    cursor = page.nextCursor;
  } while (cursor && tools.length < MAX_TOOLS);
  return tools;
}

export function describeMcpError(thrown: unknown, transport?: Transport): string {
  if (transport instanceof StdioTransport && transport.failure) return transport.failure;
  const status = thrown instanceof StreamableHTTPError && (thrown.code ?? 0) > 0 ? `HTTP ${thrown.code}: ` : "";
  return status + messageOf(thrown).replace("Streamable HTTP error: Error POSTing to endpoint: ", "");
}

export async function openMcpClient(name: string, server: HubServer, context: Reach): Promise<McpClient> {
  if (context.remote) await admitHubServer(context, context.remote, server);
  const client = new Client({ name: "tangle", version: VERSION });
  const transport = transportTo(server, context);
  const credentials = credentialsOf(server);
  const forms = formsOf(credentials.filter(isLong));
  const masked = <T extends object>(value: T): T => mapTexts(value, (text) => maskForms(text, forms));

  function failure(what: string, thrown: unknown): TangleError {
    const hidden = formsOf([...credentials, ...wordsOf(server).filter(isLong)]);
    const cause = maskForms(describeMcpError(thrown, transport), hidden);
    return new TangleError("UNAVAILABLE", what, { cause: cause.trim().slice(0, MAX_ERROR_LENGTH) });
  }

  const mcp: McpClient = {
    tools: [],
    isOpen: true,
    async call(tool, args, signal) {
      try {
        const request = { method: "tools/call", params: { name: tool, arguments: args } };
        return masked(await client.request(request, CallToolResultSchema, { signal, timeout: CALL_TIMEOUT_MS }));
      } catch (thrown) {
        if (!(thrown instanceof McpError) && !signal.aborted) mcp.isOpen = false;
        throw failure(`${name}.${tool} failed`, thrown);
      }
    },
    close: () => transport.close(),
  };
  client.onclose = () => (mcp.isOpen = false);

  const expired = new TangleError("TIMEOUT", `it did not answer in ${inSeconds(START_TIMEOUT_MS)}`);
  try {
    const tools = await withDeadline(context.signal, START_TIMEOUT_MS, expired, (signal) =>
      connectAndListTools(client, transport, { signal }),
    );
    // Tool names are not redacted, because calls must use them.
    mcp.tools = tools.map((tool) => ({ ...masked(tool), name: tool.name }));
    mcp.title = masked({ title: client.getServerVersion()?.name }).title;
    return mcp;
  } catch (thrown) {
    const error = failure(`Cannot reach the MCP server of ${name}`, thrown);
    await mcp.close();
    throw error;
  }
}
