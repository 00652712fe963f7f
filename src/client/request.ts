// One request, sent by ofetch, and the rules that both kinds of target share about trying again.
import { ofetch } from "ofetch";
import { errnoOf } from "../base/errors.ts";

export interface ApiRequest {
  method: "GET" | "POST" | "PUT" | "DELETE";
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  /** Bytes are sent as they are, and anything else as JSON. */
  body?: object;
  /** In place of `body`, for bytes that are never held whole. Called again for each attempt. */
  stream?: () => ReadableStream<Uint8Array>;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

/** Resolves to a successful response whose body is unread, or throws a TangleError. */
export type Transport = (request: ApiRequest) => Promise<Response>;

export const MAX_ATTEMPTS = 4;

const NEVER_CONNECTED = /^(ConnectionRefused|FailedToOpenSocket|ECONNREFUSED|ENOENT|ENOTFOUND|EAI_AGAIN|E\w+UNREACH)$/;

export const wasNeverDelivered = (failure: Error): boolean => NEVER_CONNECTED.test(errnoOf(failure) ?? "");

export const isRepeatable = ({ method, headers }: ApiRequest): boolean =>
  method !== "POST" || headers?.["idempotency-key"] !== undefined;

/** How one kind of target is reached. After a failure the request is sent again, unless the hook throws. */
interface Connection extends Pick<BunFetchRequestInit, "unix" | "proxy" | "keepalive" | "redirect"> {
  baseURL: string;
  /** Before each attempt. Gives the headers to add to the request's own. */
  prepare(): Promise<Record<string, string>>;
  onDropped(failure: Error): Promise<void>;
  onRefused(response: Response): Promise<void>;
}

export function sendOver(
  { prepare, onDropped, onRefused, ...connection }: Connection,
  { path, stream, ...request }: ApiRequest,
): Promise<Response> {
  return ofetch.raw(path, {
    ...request,
    ...connection,
    responseType: "stream",
    // Passed on to Bun's fetch, which would otherwise drop a connection after five silent minutes.
    timeout: 0,
    // The hooks also do the waiting, since Ctrl-C could not cut `retryDelay` short.
    retry: Number.POSITIVE_INFINITY,
    async onRequest({ options }) {
      for (const [name, value] of Object.entries({ ...(await prepare()), ...request.headers }))
        options.headers.set(name, value);
      if (stream) options.body = stream();
    },
    onRequestError({ error }) {
      request.signal?.throwIfAborted();
      return onDropped(error);
    },
    onResponseError: ({ response }) => onRefused(response),
  });
}

/** Waits, or throws the signal's reason as soon as it aborts. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  const { scheduler } = await import("node:timers/promises");
  await scheduler.wait(ms, { signal }).catch(() => signal?.throwIfAborted());
}
