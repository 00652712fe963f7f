import type { FetchLike } from "@modelcontextprotocol/sdk/shared/transport.js";
import { TangleError } from "../../base/errors.ts";
import { proxyFor } from "../../base/user-proxy.ts";
import type { ModelReply } from "../../channel/protocol.ts";
import type { Guest } from "../sandboxes/guest.ts";

const MAX_BODY_BYTES = 16 * 1024 * 1024;

/** A `fetch` whose requests leave from inside the sandbox. All of them end when `signal` aborts. */
export function fetchFrom(guest: Guest, signal: AbortSignal): FetchLike {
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
