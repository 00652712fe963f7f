// Sends a server many large requests at once, of each kind that it takes.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { standIn } from "../batch/support.ts";
import type { Server } from "./support.ts";

/** The most that the process has had resident, in MiB. */
export const peakMemory = (pid: number) =>
  Number(/^VmHWM:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;

export const KINDS = [
  "file writes",
  "file writes with no length",
  "standard input",
  "model calls",
  "requests with no key",
  "requests over their route's limit",
  "uploads",
] as const;

/** Each kind sends `count` requests of `mebibytes`, and resolves to their statuses. */
export async function largeRequests(server: Server, mebibytes: number) {
  const { key } = await server.createKey("alice");
  const { world } = server;
  const { id } = await (await server.call("POST /v1/sandboxes", { key, body: {} })).json();
  const runtime = `/v1/sandboxes/${id}/runtime`;
  const filler = (size: number) => `head -c ${size}M /dev/zero | tr '\\0' a`;
  const file = join(world.home, "body");
  await world.sh(`(printf '{"path":"/dev/null","content":"'; ${filler(mebibytes)}; printf '"}') > body`);

  async function send(count: number, routeOf: (index: number) => string, ...flags: string[]) {
    const one = async (index: number) => {
      const [method, path] = routeOf(index).split(" ");
      const curl = ["curl", "-so/dev/null", "-w%{http_code}", "-HExpect:", "-X", method, "-T", file, ...flags];
      return Number((await world.spawn([...curl, server.url + path]).finished).stdout);
    };
    return Promise.all(Array.from({ length: count }, (_, index) => one(index)));
  }
  const withKey = `-Hauthorization: Bearer ${key}`;
  const write = () => `POST ${runtime}/files/write`;

  return {
    "file writes": (count: number) => send(count, write, withKey),
    "file writes with no length": (count: number) => send(count, write, withKey, "-HTransfer-Encoding: chunked"),
    "requests with no key": (count: number) => send(count, write),
    "requests over their route's limit": (count: number) => send(count, () => "POST /v1/sandboxes", withKey),

    async "standard input"(count: number) {
      const body = { command: "cat > /dev/null", stdin: true, timeout: 600_000 };
      const reader = (await server.call(`POST ${runtime}/commands/stream`, { key, body })).body?.getReader();
      const commandId = Buffer.from((await reader?.read())?.value ?? [])
        .toString()
        .match(/cmd_\w+/);
      const statuses = await send(count, () => `POST ${runtime}/commands/${commandId}/stdin`, withKey);
      await reader?.cancel();
      return statuses;
    },

    async uploads(count: number) {
      await world.sh(
        `mkdir files; mv body files; echo '{"included":[]}' > manifest.json; tar cf body manifest.json files`,
      );
      return send(count, (index) => `PUT /v1/sources/${"a".repeat(32)}-${String(index).padStart(20, "0")}`, withKey);
    },

    /** From one agent. A model call has 64 MiB at most. */
    async "model calls"(count: number) {
      standIn(
        world,
        `(printf '{"model":"m","messages":[],"system":"'; ${filler(Math.min(mebibytes, 60))}; printf '"}') > /tmp/call
        for i in $(seq ${count}); do
          curl -so/dev/null -w'%{http_code} ' -HExpect: -XPOST -T /tmp/call "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" &
        done > /tmp/statuses; wait; answer "$(cat /tmp/statuses)"`,
      );
      const made = await (await server.call("POST /v1/sandboxes", { key, body: {} })).json();
      const body = {
        parts: [{ type: "text", text: btoa("Go") }],
        backend: { type: "claude-code" },
        timeoutMs: 600_000,
      };
      const turn = await server.call(`POST /v1/sandboxes/${made.id}/runtime/agents/run/stream`, { key, body });
      const [, statuses = ""] = (await turn.text()).match(/"finalText":"([\d ]*)"/) ?? [];
      return statuses.trim().split(" ").map(Number);
    },
  } satisfies Record<(typeof KINDS)[number], unknown>;
}

/** A provider that keeps nothing of what it is sent. */
export function startForgetfulProvider() {
  let [open, mostAtOnce] = [0, 0];
  const provider = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch({ body }) {
      mostAtOnce = Math.max(mostAtOnce, ++open);
      await body?.pipeTo(new WritableStream());
      open--;
      return Response.json({ type: "message", stop_reason: "end_turn", usage: { input_tokens: 1, output_tokens: 1 } });
    },
  });
  return {
    env: { ANTHROPIC_BASE_URL: provider.url.origin },
    mostAtOnce: () => mostAtOnce,
    [Symbol.asyncDispose]: () => provider.stop(true),
  };
}
