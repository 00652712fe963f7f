// One attempt at one request, and the rules that both kinds of target share about trying again.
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
  /** One of many small requests that mean something only to the engine that is running now, and need no keys. */
  brisk?: boolean;
}

/** Resolves to a successful response whose body is unread, or throws a TangleError. */
export type Transport = (request: ApiRequest) => Promise<Response>;

export const MAX_ATTEMPTS = 4;

const NEVER_CONNECTED = /^(ConnectionRefused|FailedToOpenSocket|ECONNREFUSED|ENOENT|ENOTFOUND|EAI_AGAIN|E\w+UNREACH)$/;

export const wasNeverDelivered = (failure: Error): boolean => NEVER_CONNECTED.test(errnoOf(failure) ?? "");

export const isRepeatable = ({ method, headers }: ApiRequest): boolean =>
  method !== "POST" || headers?.["idempotency-key"] !== undefined;

/** Any answer is returned, and so is a failure of the connection. Only an abort throws. */
export async function attempt(
  { path, headers, brisk, stream, ...request }: ApiRequest,
  baseURL: string,
  connection: Pick<BunFetchRequestInit, "unix" | "proxy" | "keepalive" | "redirect"> & {
    headers: Record<string, string>;
  },
): Promise<Response | Error> {
  try {
    return await ofetch.raw(path, {
      ...request,
      ...(stream && { body: stream() }),
      ...connection,
      baseURL,
      headers: { ...connection.headers, ...headers },
      responseType: "stream",
      ignoreResponseError: true,
      retry: false,
      // Passed on to Bun's fetch, which would otherwise drop a connection after five silent minutes.
      timeout: 0,
    });
  } catch (thrown) {
    request.signal?.throwIfAborted();
    return ((thrown as Error).cause ?? thrown) as Error;
  }
}

/** Waits, or throws the signal's reason as soon as it aborts. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = (): void => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve();
    }, ms);
    signal?.addEventListener("abort", abort, { once: true });
  });
}
