import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport, StreamableHTTPError } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import type { McpServerStatus } from "../../api/backend.ts";
import { messageOf, TangleError } from "../../base/errors.ts";
import { VERSION } from "../../base/local-engine.ts";
import type { McpServer } from "../../formats/profile/schema.ts";
import { inSeconds, withDeadline } from "../deadline.ts";
import type { Context } from "../engine.ts";
import { Redactor } from "../profiles/redact.ts";
import { type ResolvedMcpServer, resolveMcpServers, type SecretValues } from "../profiles/secrets.ts";
import type { Guest } from "../sandboxes/guest.ts";
import type { SandboxRecord } from "../store/store.ts";
import { JobTransport } from "./job-transport.ts";
import { fetchFrom } from "./sandbox-fetch.ts";

const MAX_ERROR_LENGTH = 2100;
const MAX_TOOLS = 10_000;

export interface ProbeOptions {
  secrets?: SecretValues;
  timeoutMs: number;
}
type Handshake = Pick<McpServerStatus, "serverInfo" | "tools">;

function transportTo(server: ResolvedMcpServer, guest: Guest, signal: AbortSignal): Transport {
  if ("command" in server)
    return new JobTransport(guest, { argv: [server.command, ...server.args], env: server.env, cwd: server.cwd });
  const options = { fetch: fetchFrom(guest, signal), requestInit: { headers: server.headers } };
  const url = new URL(server.url);
  return server.transport === "sse"
    ? new SSEClientTransport(url, options)
    : new StreamableHTTPClientTransport(url, options);
}

async function greet(client: Client, transport: Transport, timeout: number): Promise<Handshake> {
  await client.connect(transport, { timeout });
  const tools: string[] = [];
  let cursor: string | undefined;
  for (
    let more = Boolean(client.getServerCapabilities()?.tools);
    more;
    more = Boolean(cursor) && tools.length < MAX_TOOLS
  ) {
    const page = await client.listTools({ cursor }, { timeout });
    tools.push(...page.tools.map(({ name }) => name));
    cursor = page.nextCursor;
  }
  const info = client.getServerVersion();
  return { serverInfo: info && { name: info.name, version: info.version }, tools };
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
    return await new Promise<Handshake>((resolve, reject) => {
      signal.throwIfAborted();
      signal.addEventListener("abort", () => reject(signal.reason));
      greet(client, transport, timeoutMs).then(resolve, reject);
    });
  } catch (thrown) {
    throw transport instanceof JobTransport && transport.failure ? new Error(transport.failure) : thrown;
  } finally {
    await transport.close();
    finished.abort();
  }
}

/** A server's complaint may quote what it was sent. */
function describeFailure(thrown: unknown, secrets: SecretValues): string {
  const status = thrown instanceof StreamableHTTPError && (thrown.code ?? 0) > 0 ? `HTTP ${thrown.code}` : "";
  const message = messageOf(thrown).replace("Streamable HTTP error: Error POSTing to endpoint: ", "");
  const failure = new Redactor(secrets).error(
    new TangleError("UNAVAILABLE", [status, message].filter(Boolean).join(": ")),
  );
  return messageOf(failure).trim().slice(0, MAX_ERROR_LENGTH);
}

async function probe(
  context: Context,
  sandbox: SandboxRecord,
  [name, server]: [string, McpServer],
  { secrets = {}, timeoutMs }: ProbeOptions,
): Promise<McpServerStatus> {
  if (server.enabled === false) return { name, status: "disabled" };
  const transport = "command" in server ? "stdio" : (server.transport ?? "http");
  const expired = (): TangleError => new TangleError("TIMEOUT", `it did not answer within ${inSeconds(timeoutMs)}`);
  return context.pool.use(sandbox, context.caller, async (guest) => {
    try {
      const resolved = resolveMcpServers({ mcp: { server } }, secrets).server as ResolvedMcpServer;
      const found = await withDeadline(context.signal, timeoutMs, expired, (signal) =>
        handshake(resolved, guest, timeoutMs, signal),
      );
      return { name, status: "connected", transport, ...found };
    } catch (thrown) {
      return { name, status: "failed", transport, error: describeFailure(thrown, secrets) };
    }
  });
}

/** Starts or calls each server of the sandbox's profile, from inside the sandbox, and asks for its tools. */
export function mcpStatus(context: Context, sandbox: SandboxRecord, options: ProbeOptions): Promise<McpServerStatus[]> {
  const servers = Object.entries(sandbox.backend?.profile?.mcp ?? {});
  return Promise.all(servers.map((entry) => probe(context, sandbox, entry, options)));
}
