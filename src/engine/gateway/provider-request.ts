// What the gateway changes in a model call on its way to the provider.
import type { CallerEnv } from "../../base/local-engine.ts";
import type { ModelApi } from "../../base/names.ts";
import type { ModelRequest } from "./model-request.ts";
import { type Provider, upstreamUrl } from "./providers.ts";
import { fetchUpstream } from "./upstream.ts";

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
  const count = await fetchUpstream(
    upstreamUrl(provider, api, counting.path),
    { method: "POST", headers, body, signal },
    caller,
  )
    .then(async (response) => ((await response.json()) as { input_tokens?: unknown }).input_tokens)
    .catch(() => undefined);
  return typeof count === "number" && count > 0 ? count : undefined;
}
