// The sandbox's only ways out: loopback ports whose traffic crosses the channel to the engine's gateway.

import { LIMITS } from "../base/names.ts";
import type { Channel } from "../channel/channel.ts";
import type { Connection, EngineRequest, ModelReply } from "../channel/protocol.ts";
import type { Stream } from "../channel/stream.ts";

/** The same at each start, where the sandbox has a network of its own: hermes keeps the address with a session. */
const MODEL_PORT = 28_417;

export function listenForModelCalls(channel: Channel, hasOwnNetwork: boolean): number {
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: hasOwnNetwork ? MODEL_PORT : 0,
    idleTimeout: 0,
    development: false,
    maxRequestBodySize: LIMITS.inputFileBytes,
    async fetch(request) {
      const { pathname, search } = new URL(request.url);
      const call = { method: request.method, path: pathname + search, headers: request.headers.toJSON() };
      const stream = channel.open({ op: "model", ...call } satisfies EngineRequest);
      request.signal.addEventListener("abort", () => stream.close());
      // The engine may answer, as with a refusal, before it has read the body.
      stream.writeAll(request.body ?? []).catch(() => {});
      const { status, headers } = (await stream.message()) as ModelReply;
      const chunks = stream.bytes();
      const body = new ReadableStream<Uint8Array>({
        async pull(controller) {
          const { done, value } = await chunks.next();
          if (done) controller.close();
          else controller.enqueue(value);
        },
        cancel: () => stream.close(),
      });
      return new Response(body, { status, headers });
    },
    error: (error) => Response.json({ error: { message: error.message } }, { status: 502 }),
  });
  return server.port as number;
}

interface Relay {
  stream: Stream;
  /** Writes to the stream, kept in order. */
  sending: Promise<void>;
  writable?: () => void;
}

async function relayToSocket(socket: Bun.Socket<Relay>): Promise<void> {
  for await (let bytes of socket.data.stream.bytes()) {
    while (bytes.length > 0) {
      const written = socket.write(bytes);
      if (written < 0) return;
      bytes = bytes.subarray(written);
      if (bytes.length > 0) await new Promise<void>((resolve) => (socket.data.writable = resolve));
    }
  }
}

export function listenForConnections(
  channel: Channel,
  request: Connection,
  at = { hostname: "127.0.0.1", port: 0 },
): number {
  const listener = Bun.listen<Relay>({
    ...at,
    allowHalfOpen: true,
    socket: {
      open(socket) {
        socket.data = { stream: channel.open(request), sending: Promise.resolve() };
        relayToSocket(socket).then(
          () => socket.end(),
          () => socket.terminate(),
        );
      },
      data(socket, bytes) {
        socket.pause();
        socket.data.sending = socket.data.sending
          .then(() => socket.data.stream.write(bytes))
          // If the engine has finished, what it sent is still on its way to the socket.
          .catch(() => {})
          .then(() => socket.resume());
      },
      drain: (socket) => socket.data.writable?.(),
      end(socket) {
        socket.data.sending.then(() => socket.data.stream.end());
      },
      close(socket) {
        socket.data.writable?.();
        socket.data.sending.then(() => socket.data.stream.close());
      },
      error() {},
    },
  });
  return listener.port;
}
