import { expect, test } from "bun:test";
import { createClient } from "../../src/client/client.ts";
import { chooseTarget } from "../../src/client/target.ts";
import { connectTerminal } from "../../src/client/terminals.ts";

/** The head of the first request that a terminal's connection sends to a listener, which then hangs up. */
async function firstRequest(host: string, query: string): Promise<string> {
  let seen = "";
  using listener = Bun.listen({
    hostname: "127.0.0.1",
    port: 0,
    socket: {
      data(socket, bytes) {
        seen = bytes.toString();
        socket.end();
      },
    },
  });
  const { port } = listener;
  const env = { TANGLE_HOME: "/nowhere", http_proxy: `http://127.0.0.1:${port}` };
  const client = createClient(chooseTarget({ baseUrl: `http://${host}:${port}`, apiKey: "key" }, env));
  using socket = await connectTerminal(client, `ws://${host}:${port}/stream${query}`, { cols: 80, rows: 24 }, () => {});
  await socket.closed;
  return seen;
}

test("a terminal on a server is reached through the user's proxy", async () => {
  expect(await firstRequest("127.0.0.2", "?token=t")).toStartWith("CONNECT 127.0.0.2:");
});

test("a host that the proxy does not cover is reached directly, with the key unless the link has a token", async () => {
  expect(await firstRequest("127.0.0.1", "")).toMatch(/^GET \/stream .*sec-websocket-protocol: bearer\.a2V5/is);
  expect(await firstRequest("127.0.0.1", "?token=t")).not.toMatch(/sec-websocket-protocol/i);
});
