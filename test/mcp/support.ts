import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

/** The official client, on a server that `launch` starts. */
export async function connectClient(launch) {
  const client = new Client({ name: "test", version: "1.0.0" });
  const protocolErrors = [];
  client.onerror = (error) => protocolErrors.push(error);
  await client.connect(new StdioClientTransport(launch));
  async function call(tool, input = {}, options = undefined) {
    const { content, isError } = await client.callTool(
      { name: `sandbox_${tool}`, arguments: input },
      undefined,
      options,
    );
    return { text: content[0].text, isError, images: content.slice(1) };
  }
  return {
    client,
    protocolErrors,
    call,
    run: (language, source, more = {}) => call("run_code", { language, source, ...more }),
    [Symbol.asyncDispose]: () => client.close(),
  };
}

export const serve = (world, ...args) =>
  connectClient({ command: world.binary, args: ["mcp", "serve", ...args], env: world.env });

export const handleIn = ({ text }) => text.match(/"handle": "(.+?)"/)[1];
