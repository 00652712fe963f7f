// A real MCP server: `stdio`, or `web <host> <port>` for both HTTP transports.
import { createServer } from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

/** Its version tells the test what the server saw. */
function notes(version: string) {
  const server = new McpServer({ name: "notes", version });
  for (const name of ["find", "add"]) server.registerTool(name, {}, () => ({ content: [] }));
  return server;
}

const [mode, host, port] = process.argv.slice(2);
let events: SSEServerTransport | undefined;
if (mode === "stdio")
  await notes(`${process.cwd()} ${process.env.NOTES_TOKEN?.length}`).connect(new StdioServerTransport());
else {
  const web = createServer(async (request, response) => {
    const { authorization } = request.headers;
    if (authorization !== "Bearer open-sesame") return void response.writeHead(401).end(`refused ${authorization}`);
    if (request.url === "/silent")
      return response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
    if (request.url?.startsWith("/messages")) return events?.handlePostMessage(request, response);
    if (request.url === "/sse") {
      events = new SSEServerTransport("/messages", response);
      return notes("sse").connect(events);
    }
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await notes("http").connect(transport);
    await transport.handleRequest(request, response);
  });
  web.listen(Number(port), host, () => console.log((web.address() as { port: number }).port));
}
