// Tries the MCP servers of a sandbox's profile from inside the sandbox, as its agent would reach them.

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { FetchLike, Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { Tool } from "@modelcontextprotocol/sdk/types.js";
import type { McpServerStatus } from "../../api/backend.ts";
import { messageOf, TangleError } from "../../base/errors.ts";
import { VERSION } from "../../base/local-engine.ts";
import { proxyFor } from "../../base/user-proxy.ts";
import type { ModelReply } from "../../channel/protocol.ts";
import type { McpServer } from "../../formats/profile/schema.ts";
import type { ResolvedMcpServer } from "../../harnesses/harness.ts";
import { inSeconds, withDeadline } from "../deadline.ts";
import type { SandboxContext } from "../engine.ts";
import { connectAndListTools, describeMcpError, MAX_ERROR_LENGTH } from "../hub/mcp-client.ts";
import { StdioTransport } from "../hub/stdio-transport.ts";
import { Redactor } from "../profiles/redact.ts";
import { resolveMcpServers, type SecretValues } from "../profiles/secrets.ts";
import type { Guest } from "../sandboxes/guest.ts";
import { Job } from "../sandboxes/job.ts";
import type { SandboxRecord } from "../store/store.ts";

const MAX_BODY_BYTES = 16 * 1024 * 1024;

/** A `fetch` whose requests leave from inside the sandbox. All of them end when `signal` aborts. */
function fetchFrom(guest: Guest, signal: AbortSignal): FetchLike {
  return async (address, { method = "GET", headers, body } = {}) => {
    signal.throwIfAborted();
    const url = new URL(address);
    const stream = guest.open({
      op: "fetch",
      url: url.href,
      method,
      headers: new Headers(headers).toJSON(),
      body: body?.toString(),
      proxy: proxyFor(url, guest.env)?.href,
    });
    signal.addEventListener("abort", () => stream.close(), { signal: stream.signal });
    const reply = (await stream.message()) as ModelReply;
    const chunks = stream.bytes();
    let size = 0;
    const bytes = new ReadableStream<Uint8Array>({
      async pull(controller) {
        const { done, value } = await chunks.next();
        if (done) return controller.close();
        size += value.length;
        if (size > MAX_BODY_BYTES) throw new TangleError("LIMIT_EXCEEDED", "its answer is too large");
        controller.enqueue(value);
      },
      cancel: () => stream.close(),
    });
    return new Response(bytes, reply);
  };
}

type Handshake = Pick<McpServerStatus, "serverInfo" | "tools">;

function transportTo(server: ResolvedMcpServer, guest: Guest, signal: AbortSignal): Transport {
  if ("command" in server) {
    const { command, args, env, cwd } = server;
    return new StdioTransport(() => new Job(guest, { argv: [command, ...args], env, cwd, stdin: true }));
  }
  const options = { fetch: fetchFrom(guest, signal), requestInit: { headers: server.headers } };
  const url = new URL(server.url);
  return server.transport === "sse"
    ? new SSEClientTransport(url, options)
    : new StreamableHTTPClientTransport(url, options);
}

async function handshake(
  server: ResolvedMcpServer,
  guest: Guest,
  timeoutMs: number,
  signal: AbortSignal,
): Promise<Handshake> {
  const finished = new AbortController();
  const client = new Client({ name: "tangle", version: VERSION });
  const transport = transportTo(server, guest, finished.signal);
  try {
    // The SDK has no way to interrupt an SSE stream that opens and says nothing.
    const tools = await new Promise<Tool[]>((resolve, reject) => {
      signal.throwIfAborted();
      signal.addEventListener("abort", () => reject(signal.reason));
      connectAndListTools(client, transport, { timeout: timeoutMs }).then(resolve, reject);
    });
    const info = client.getServerVersion();
    return { serverInfo: info && { name: info.name, version: info.version }, tools: tools.map(({ name }) => name) };
  } catch (thrown) {
    throw new Error(describeMcpError(thrown, transport));
  } finally {
    await transport.close();
    finished.abort();
  }
}

/** Starts or calls each server of the sandbox's profile, from inside the sandbox, and asks for its tools. */
export function mcpStatus(
  context: SandboxContext,
  sandbox: SandboxRecord,
  { secrets = {}, timeoutMs }: { secrets?: SecretValues; timeoutMs: number },
): Promise<McpServerStatus[]> {
  const expired = new TangleError("TIMEOUT", `it did not answer within ${inSeconds(timeoutMs)}`);
  async function probe([name, server]: [string, McpServer]): Promise<McpServerStatus> {
    if (server.enabled === false) return { name, status: "disabled" };
    const transport = "command" in server ? "stdio" : (server.transport ?? "http");
    return context.pool.use(sandbox, context.caller, async (guest) => {
      try {
        const resolved = resolveMcpServers({ mcp: { server } }, secrets).server as ResolvedMcpServer;
        const found = await withDeadline(context.signal, timeoutMs, expired, (signal) =>
          handshake(resolved, guest, timeoutMs, signal),
        );
        return { name, status: "connected", transport, ...found };
      } catch (thrown) {
        // A server's complaint may quote what it was sent.
        const error = new Redactor(secrets).text(messageOf(thrown)).trim().slice(0, MAX_ERROR_LENGTH);
        return { name, status: "failed", transport, error };
      }
    });
  }
  return Promise.all(Object.entries(sandbox.backend?.profile?.mcp ?? {}).map(probe));
}
