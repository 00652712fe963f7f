// A model call as it comes from the sandbox, what the gateway changes in it, and the answers that go back.

import type { CallerEnv } from "../../base/local-engine.ts";
import { LIMITS, type ModelApi } from "../../base/names.ts";
import { tryRead } from "../../base/try-read.ts";
import type { ModelReply } from "../../channel/protocol.ts";
import type { Stream } from "../../channel/stream.ts";
import type { Provider } from "./providers.ts";
import type { Refusal } from "./refusals.ts";
import { type ModelRoute, upstreamUrl } from "./routes.ts";
import { fetchUpstream } from "./upstream.ts";

/** Agents read a subscription's limits there, and codex its place in a turn. */
const RETURNED_HEADERS = /^(content-type|(x-)?request-id|anthropic-ratelimit-unified-.*|x-codex-.*)$/;

/** As much of a stream as a model call uses. */
export type ModelStream = Pick<Stream, "signal" | "close" | "collect" | "send" | "write">;

export interface ModelRequest {
  [field: string]: unknown;
  stream_options?: object;
  generationConfig?: { maxOutputTokens?: unknown; candidateCount?: unknown };
  thinking?: { budget_tokens?: unknown };
}

export const refuse = (stream: ModelStream, status: number, message: string): Promise<void> =>
  answer(stream, status, JSON.stringify({ type: "error", error: { type: "invalid_request_error", message } }));

async function answer(stream: ModelStream, status: number, body: string): Promise<void> {
  await stream.send({ status, headers: { "content-type": "application/json" } } satisfies ModelReply);
  await stream.write(Buffer.from(body));
}

export function sendHead({ status, headers }: Response, stream: ModelStream): Promise<void> {
  const kept = Object.fromEntries([...headers].filter(([name]) => RETURNED_HEADERS.test(name)));
  return stream.send({ status, headers: kept } satisfies ModelReply);
}

export async function sendReply(outcome: Response | Refusal, stream: ModelStream): Promise<void> {
  if (!(outcome instanceof Response)) return answer(stream, outcome.status, outcome.body);
  await sendHead(outcome, stream);
  for await (const bytes of outcome.body ?? []) await stream.write(bytes);
}

export async function readRequest(stream: ModelStream): Promise<{ body: Buffer; request: ModelRequest } | undefined> {
  const body = await stream.collect(LIMITS.inputFileBytes);
  const request = body && tryRead(() => JSON.parse(body.toString()));
  return body && request && typeof request === "object" ? { body, request } : undefined;
}

const COUNT_TIMEOUT_MS = 15_000;
const DROPPED_HEADERS =
  /^(host|connection|keep-alive|te|upgrade|expect|cookie|authorization|(x-(goog-)?)?api-key|(proxy|content|transfer)-.*|accept-encoding)$/i;
/** A sandbox may not choose who pays. */
const ACCOUNT_HEADERS =
  /^(openai-(organization|project)|chatgpt-account-id|anthropic-workspace-id|x-goog-user-project)$/i;
const KEY_HEADERS: Partial<Record<ModelApi, string>> = { messages: "x-api-key", gemini: "x-goog-api-key" };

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
export function headersFor(provider: Provider, api: ModelApi, own: Record<string, string>): Headers {
  const { key, keyHeader = KEY_HEADERS[api] ?? "authorization" } = provider;
  const kept = Object.entries(own).filter(([name]) => !DROPPED_HEADERS.test(name) && !ACCOUNT_HEADERS.test(name));
  const headers = new Headers(kept);
  headers.set("content-type", "application/json");
  if (key) headers.set(keyHeader, keyHeader === "authorization" ? `Bearer ${key}` : key);
  for (const [name, value] of Object.entries(provider.headers ?? {})) {
    if (/^anthropic-beta$/i.test(name)) headers.append(name, value);
    else headers.set(name, value);
  }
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
  { route: { api, model }, request, headers }: { route: ModelRoute; request: ModelRequest; headers: Headers },
  cut: AbortSignal,
): Promise<number | undefined> {
  const counting = COUNTING[api];
  if (!counting || model) return undefined;
  const body = JSON.stringify(Object.fromEntries(counting.fields.map((field) => [field, request[field]])));
  const signal = AbortSignal.any([cut, AbortSignal.timeout(COUNT_TIMEOUT_MS)]);
  const url = upstreamUrl(provider, api, counting.path);
  const count = await fetchUpstream(url, { method: "POST", headers, body, signal }, caller)
    .then(async (response) => ((await response.json()) as { input_tokens?: unknown }).input_tokens)
    .catch(() => undefined);
  return typeof count === "number" && count > 0 ? count : undefined;
}
