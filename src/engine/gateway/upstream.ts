// One request to the provider.
import { errnoOf, messageOf, TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { proxyFor } from "../../base/user-proxy.ts";
import { type Provider, scrub } from "./providers.ts";
import { type Refusal, refusalOf } from "./refusals.ts";

export function fetchUpstream(url: URL, init: RequestInit, caller: CallerEnv): Promise<Response> {
  // A redirect is not followed: it would take the key to another address.
  const options = { ...init, redirect: "manual", proxy: proxyFor(url, caller)?.href, timeout: false };
  return fetch(url, options as BunFetchRequestInit);
}

export function unanswered(provider: Provider, url: URL, error: unknown, wasSent = false): Refusal {
  const isDropped = wasSent || /ECONNRESET|EPIPE|ConnectionClosed|ETIMEDOUT/.test(errnoOf(error) ?? "");
  const failure = new TangleError("PROVIDER_UNAVAILABLE", `${provider.name} cannot be reached at ${url.origin}`, {
    cause: isDropped ? "it dropped the connection" : scrub(provider, messageOf(error)),
    nextStep: "Check your network, your proxy and the provider's base URL.",
  });
  return { failure, status: 502, body: "", connection: isDropped ? "dropped" : "refused" };
}

export async function callUpstream(
  provider: Provider,
  url: URL,
  init: RequestInit,
  caller: CallerEnv,
): Promise<Response | Refusal> {
  try {
    const response = await fetchUpstream(url, { method: "POST", ...init }, caller);
    return response.ok ? response : refusalOf(provider, response.status, await response.text(), response.headers);
  } catch (error) {
    init.signal?.throwIfAborted();
    return unanswered(provider, url, error);
  }
}
