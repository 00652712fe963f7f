// MCP servers with one tool, `ping`, which answers with what the server was given.

function reply(message, text) {
  const results = {
    initialize: {
      protocolVersion: message.params?.protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: "ping", version: "1" },
    },
    "tools/list": { tools: [{ name: "ping", description: "Pings", inputSchema: { type: "object", properties: {} } }] },
    "tools/call": { content: [{ type: "text", text }] },
  };
  const result = results[message.method];
  if (message.id === undefined) return undefined;
  return JSON.stringify({
    jsonrpc: "2.0",
    id: message.id,
    ...(result ? { result } : { error: { code: -32601, message: "No such method" } }),
  });
}

/** It answers with its folder, its argument and, backwards so that it is not masked, its TOKEN. */
export const STDIO_SERVER = `#!/usr/bin/env node
const reply = ${reply};
const text = ["pong", process.cwd(), process.argv[2], [...process.env.TOKEN].reverse().join("")].join(" ");
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const answer = reply(JSON.parse(line), text);
  if (answer) console.log(answer);
});
`;

/** Streamable HTTP at `/mcp` and the older transport at `/sse`, on an address that a sandbox takes for public. */
export function startRemoteServer() {
  const calls: Record<string, string>[] = [];
  const streams = new Map<string, ReadableStreamDefaultController>();
  const server = Bun.serve({
    hostname: "203.0.113.20",
    port: 0,
    idleTimeout: 0,
    async fetch(request) {
      const { pathname } = new URL(request.url);
      if (request.method === "GET" && pathname === "/sse") {
        const path = `/${crypto.randomUUID()}`;
        const start = (stream: ReadableStreamDefaultController) => {
          streams.set(path, stream);
          stream.enqueue(`event: endpoint\ndata: ${path}\n\n`);
        };
        return new Response(new ReadableStream({ start }), { headers: { "content-type": "text/event-stream" } });
      }
      const stream = streams.get(pathname);
      if (request.method !== "POST" || !(stream || pathname === "/mcp")) return new Response(null, { status: 405 });
      const message = await request.json();
      if (message.method === "tools/call") calls.push(request.headers.toJSON());
      const answer = reply(message, stream ? "pong by sse" : "pong by http");
      if (answer && !stream) return new Response(answer, { headers: { "content-type": "application/json" } });
      if (answer) stream?.enqueue(`event: message\ndata: ${answer}\n\n`);
      return new Response(null, { status: 202 });
    },
  });
  return { url: server.url.origin, calls, [Symbol.dispose]: () => void server.stop(true) };
}
