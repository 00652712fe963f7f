import { messageOf, TangleError } from "../base/errors.ts";
import type { Fetch, ModelReply } from "../channel/protocol.ts";
import type { Stream } from "../channel/stream.ts";

/** Makes a request as a program in the sandbox would, so that it meets the same loopback and the same network rules. */
export async function serveFetch({ url, method, headers, body, proxy }: Fetch, stream: Stream): Promise<void> {
  try {
    const response = await fetch(url, { method, headers, body, proxy: proxy ?? false, signal: stream.signal });
    await stream.send({ status: response.status, headers: response.headers.toJSON() } satisfies ModelReply);
    await stream.writeAll(response.body ?? []);
  } catch (thrown) {
    throw new TangleError("NETWORK_ERROR", messageOf(thrown));
  }
}
