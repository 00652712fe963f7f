import { afterEach } from "bun:test";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { SERVER_HEADER } from "../../src/api/remote-host.ts";
import { engineSocket } from "../../src/base/local-engine.ts";

const frame = (event, data) => `event: ${event}\ndata: ${JSON.stringify(data)}\n\n`;

/** An event stream of `[event, data]` pairs, or of raw text. */
export function sse(events) {
  async function* body() {
    for await (const event of events) yield typeof event === "string" ? event : frame(...event);
  }
  return new Response(body, { headers: { "content-type": "text/event-stream" } });
}

export const refusal = (status, code, headers = {}) =>
  Response.json({ error: { code, message: `refused: ${code}` } }, { status, headers });

/** Scratch folders and servers that last for one test. Call it once at the top of a test file. */
export function useFakes() {
  const cleanups = [];
  afterEach(async () => {
    for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
  });

  function folder() {
    const path = mkdtempSync(join(tmpdir(), "tangle-cli-"));
    cleanups.push(() => rmSync(path, { recursive: true, force: true }));
    return path;
  }

  function serve(address, answer, health = {}) {
    const requests = [];
    const server = Bun.serve({
      ...address,
      async fetch(request) {
        const { pathname, searchParams } = new URL(request.url);
        if (pathname === "/health") return new Response(null, { headers: health });
        const text = await request.text();
        const json = request.headers.get("content-type") === "application/json";
        const headers = request.headers.toJSON();
        requests.push({
          route: `${request.method} ${pathname}`,
          searchParams,
          headers,
          body: json ? JSON.parse(text) : text,
        });
        return (await answer(requests.at(-1), requests.length)) ?? refusal(404, "NOT_FOUND");
      },
    });
    cleanups.push(() => server.stop(true));
    return { server, requests };
  }

  return {
    folder,
    remote(answer) {
      const { server, requests } = serve({ hostname: "127.0.0.1", port: 0 }, answer, { [SERVER_HEADER]: "1" });
      return { baseUrl: server.url.origin, requests };
    },
    /** Listens where the engine of a new home would. */
    engine(answer) {
      const home = folder();
      return { home, ...serve({ unix: engineSocket(home) }, answer) };
    },
  };
}
