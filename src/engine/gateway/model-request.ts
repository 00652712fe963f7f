// A model call as it comes from the sandbox, what the gateway changes in it, and the answers that go back.

import type { CallerEnv } from "../../base/local-engine.ts";
import { LIMITS, type ModelApi } from "../../base/names.ts";
import { tryRead } from "../../base/try-read.ts";
import type { ModelReply } from "../../channel/protocol.ts";
import type { Stream } from "../../channel/stream.ts";
import type { Meter } from "./meter.ts";
import { type Provider, upstreamUrl } from "./providers.ts";
import { fetchUpstream, type Refusal } from "./upstream.ts";

const RETURNED_HEADERS = /^(content-type|(x-)?request-id)$/;

/** As much of a stream as a model call uses. */
export type ModelStream = Pick<Stream, "signal" | "close" | "collect" | "send" | "write">;

export interface ModelRequest {
  [field: string]: unknown;
  stream_options?: object;
  thinking?: { budget_tokens?: unknown };
}

export const refuse = (stream: ModelStream, status: number, message: string): Promise<void> =>
  answer(stream, status, JSON.stringify({ type: "error", error: { type: "invalid_request_error", message } }));

async function answer(stream: ModelStream, status: number, body: string): Promise<void> {
  await stream.send({ status, headers: { "content-type": "application/json" } } satisfies ModelReply);
  await stream.write(Buffer.from(body));
}

export async function sendReply(outcome: Response | Refusal, stream: ModelStream, meter?: Meter): Promise<void> {
  if (!(outcome instanceof Response)) {
    // Every agent stops at a 400, where the real status would have it retry for minutes.
    return outcome.fatal ? refuse(stream, 400, outcome.failure.message) : answer(stream, outcome.status, outcome.body);
  }
  const headers = Object.fromEntries([...outcome.headers].filter(([name]) => RETURNED_HEADERS.test(name)));
  await stream.send({ status: outcome.status, headers } satisfies ModelReply);
  for await (const bytes of outcome.body ?? []) {
    meter?.feed(bytes);
    await stream.write(bytes);
  }
}

export async function readRequest(stream: ModelStream): Promise<{ body: Buffer; request: ModelRequest } | undefined> {
  const body = await stream.collect(LIMITS.inputFileBytes);
  const request = body && tryRead(() => JSON.parse(body.toString()));
  return body && request && typeof request === "object" ? { body, request } : undefined;
}

const COUNT_TIMEOUT_MS = 15_000;
const DROPPED_HEADERS =
  /^(host|connection|keep-alive|te|upgrade|expect|cookie|authorization|x-api-key|(proxy|content|transfer)-.*|accept-encoding)$/i;

/** Where each API counts input for nothing, and the fields that it takes there. */
const COUNTING: Partial<Record<ModelApi, { path: string; fields: string[] }>> = {
  messages: {
    path: "/v1/messages/count_tokens",
    fields: ["model", "messages", "system", "tools", "tool_choice", "thinking"],
  },
  responses: {
    path: "/v1/responses/input_tokens",
    fields: ["model", "input", "instructions", "tools", "tool_choice", "text"],
  },
};

/** The agent's headers, with the real key in place of the placeholder. */
export function headersFor({ key, bearer }: Provider, api: ModelApi, own: Record<string, string>): Headers {
  const headers = new Headers(Object.entries(own).filter(([name]) => !DROPPED_HEADERS.test(name)));
  headers.set("content-type", "application/json");
  if (key && api === "messages" && !bearer) headers.set("x-api-key", key);
  else if (key) headers.set("authorization", `Bearer ${key}`);
  return headers;
}

/** Chat Completions reports no usage in a stream unless asked. */
export function askingForUsage(api: ModelApi, request: ModelRequest): ModelRequest {
  if (api !== "chat" || !request.stream) return request;
  return { ...request, stream_options: { ...request.stream_options, include_usage: true } };
}

/** The provider's own count of a request's input. Many compatible servers cannot count, so a failure gives nothing. */
export async function countInput(
  { provider, caller }: { provider: Provider; caller: CallerEnv },
  { api, request, headers }: { api: ModelApi; request: ModelRequest; headers: Headers },
  cut: AbortSignal,
): Promise<number | undefined> {
  const counting = COUNTING[api];
  if (!counting) return undefined;
  const body = JSON.stringify(Object.fromEntries(counting.fields.map((field) => [field, request[field]])));
  const signal = AbortSignal.any([cut, AbortSignal.timeout(COUNT_TIMEOUT_MS)]);
  const url = upstreamUrl(provider, api, counting.path);
  const count = await fetchUpstream(url, { method: "POST", headers, body, signal }, caller)
    .then(async (response) => ((await response.json()) as { input_tokens?: unknown }).input_tokens)
    .catch(() => undefined);
  return typeof count === "number" && count > 0 ? count : undefined;
}
