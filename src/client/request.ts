// One request, sent by ofetch, and the rules that both kinds of target share about errors and trying again.
import { ofetch } from "ofetch";
import { errorFromBody } from "../api/error-body.ts";
import type { Method } from "../api/route.ts";
import { type ErrorCode, errnoOf, type TangleError } from "../base/errors.ts";

export interface ApiRequest {
  method: Method;
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  /** Bytes are sent as they are, and anything else as JSON. */
  body?: object;
  /** In place of `body`, for bytes that are never held whole. Called again for each attempt. */
  stream?: () => ReadableStream<Uint8Array>;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

export interface Sender {
  /** A successful response with its body unread. `call` is the typed way to it. */
  send(method: Method, path: string, options?: Partial<ApiRequest>): Promise<Response>;
}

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

const CODE_BY_STATUS: Record<number, ErrorCode> = {
  400: "VALIDATION_ERROR",
  401: "UNAUTHORIZED",
  402: "PAYMENT_REQUIRED",
  403: "FORBIDDEN",
  404: "NOT_FOUND",
  409: "CONFLICT",
  413: "LIMIT_EXCEEDED",
  429: "QUOTA_EXCEEDED",
  502: "UNAVAILABLE",
  503: "UNAVAILABLE",
  504: "TIMEOUT",
};

export async function errorFromResponse(response: Response, remote: boolean): Promise<TangleError> {
  const { status, headers } = response;
  const fallback = { code: CODE_BY_STATUS[status] ?? "INTERNAL", message: `The request was answered with ${status}` };
  const error = errorFromBody(await response.json().catch(() => undefined), fallback);
  // That the local engine speaks HTTP is nothing its user needs to hear about.
  if (!remote) return error;
  error.advice.status ??= status;
  error.advice.requestId ??= headers.get("x-request-id") ?? undefined;
  return error;
}
