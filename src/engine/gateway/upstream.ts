// One model call to the provider, with the retries that the agents would otherwise each do in their own way.
import { setTimeout as sleep } from "node:timers/promises";
import { errnoOf, messageOf, TangleError } from "../../base/errors.ts";
import { fieldsOf } from "../../base/fields.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { proxyFor } from "../../base/user-proxy.ts";
import { parseFields, textOf } from "../../harnesses/fields.ts";
import type { Provider } from "./providers.ts";

const MAX_ATTEMPTS = 7;
/** Fewer attempts for a provider that has not answered yet in this turn: it is more likely misconfigured than down. */
const MAX_ATTEMPTS_TO_REACH = 3;
const FIRST_WAIT_MS = 500;
const MAX_WAIT_MS = 60_000;
const OUT_OF_CREDIT = /insufficient_quota|credit balance|billing_hard_limit/i;

export interface UpstreamCall {
  provider: Provider;
  caller: CallerEnv;
  url: URL;
  init: RequestInit;
  signal: AbortSignal;
  /** An earlier call of this turn succeeded. */
  hasSucceeded: boolean;
  /** It is part of the conversation, not a side call such as one for a title. */
  essential: boolean;
  /** A budget has reserved one charge for it, so it is not sent again if it may have been charged. */
  reserved: boolean;
  /** A request may have arrived and been charged, though no answer came. */
  onMaybeCharged(): void;
  onRetry(failure: TangleError, waitMs: number): void;
}

/** The provider said no, for a reason that retrying will not change. */
export interface Refusal {
  failure: TangleError;
  status: number;
  /** With the key removed. */
  body: string;
  /** No later call can succeed either, so the turn should end now. */
  fatal: boolean;
}

function reasonIn(body: string): string {
  const { error, message } = parseFields(body);
  return (textOf(fieldsOf(error).message) || textOf(message) || textOf(error) || body.trim()).slice(0, 500);
}

function classify({ name, keyVariable }: Provider, status: number, body: string): TangleError {
  const said = { status, cause: reasonIn(body) };
  if (status === 401 || status === 403) {
    return new TangleError("PROVIDER_AUTH", `${name} rejected the key`, {
      ...said,
      nextStep: keyVariable ? `Set ${keyVariable} to a working key.` : `Give ${name} an apiKeyEnv in config.json.`,
      fix: keyVariable && `export ${keyVariable}=<key>`,
    });
  }
  if (status === 402 || OUT_OF_CREDIT.test(body)) {
    const nextStep = "Add credit to the account, or use another --model.";
    return new TangleError("PROVIDER_BILLING", `The ${name} account is out of credit`, { ...said, nextStep });
  }
  if (status === 429) {
    const nextStep = "Wait for the limit to reset, then continue with --session.";
    return new TangleError("PROVIDER_RATE_LIMITED", `${name} is limiting your requests`, { ...said, nextStep });
  }
  if (status >= 500 || status === 408) {
    return new TangleError("PROVIDER_UNAVAILABLE", `${name} is failing`, { ...said, nextStep: "Try again later." });
  }
  if (status === 404) {
    const nextStep = "Check --model and the provider's base URL.";
    return new TangleError("MODEL_UNKNOWN", `${name} does not know that model or route`, { ...said, nextStep });
  }
  return new TangleError("AGENT_FAILED", `${name} refused the agent's request`, said);
}

function retryAfterMs(headers: Headers): number | undefined {
  const value = headers.get("retry-after");
  if (!value) return undefined;
  const waitMs = /^[\d.]+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
  return Number.isNaN(waitMs) ? undefined : Math.max(0, waitMs);
}

type Attempt = Response | (Omit<Refusal, "fatal"> & { attempts: number; waitMs?: number });

export const scrub = ({ key }: Provider, text: string): string => (key ? text.replaceAll(key, "[key]") : text);

export function fetchUpstream(url: URL, init: RequestInit, caller: CallerEnv): Promise<Response> {
  // A redirect is not followed: it would take the key to another address.
  const options = { ...init, redirect: "manual", proxy: proxyFor(url, caller)?.href, timeout: false };
  return fetch(url, options as BunFetchRequestInit);
}

async function attempt(call: UpstreamCall): Promise<Attempt> {
  const { provider, caller, url, init, signal, hasSucceeded, reserved, onMaybeCharged } = call;
  try {
    const response = await fetchUpstream(url, { ...init, signal }, caller);
    if (response.ok) return response;
    const body = scrub(provider, await response.text());
    const failure = classify(provider, response.status, body);
    const attempts = failure.retryable ? MAX_ATTEMPTS : 1;
    return { failure, status: response.status, body, attempts, waitMs: retryAfterMs(response.headers) };
  } catch (error) {
    signal.throwIfAborted();
    const dropped = /ECONNRESET|EPIPE|ConnectionClosed|ETIMEDOUT/.test(errnoOf(error) ?? "");
    if (dropped) onMaybeCharged();
    const failure = new TangleError("PROVIDER_UNAVAILABLE", `${provider.name} cannot be reached at ${url.origin}`, {
      cause: dropped ? "it dropped the connection" : scrub(provider, messageOf(error)),
      nextStep: "Check your network, your proxy and the provider's base URL.",
    });
    const attempts = hasSucceeded ? MAX_ATTEMPTS : MAX_ATTEMPTS_TO_REACH;
    return { failure, status: 502, body: "", attempts: dropped && reserved ? 1 : attempts };
  }
}

export async function callUpstream(call: UpstreamCall): Promise<Response | Refusal> {
  for (let attempted = 1; ; attempted++) {
    const outcome = await attempt(call);
    if (outcome instanceof Response) return outcome;
    const { failure, status, body, attempts } = outcome;
    const waitMs = outcome.waitMs ?? FIRST_WAIT_MS * 2 ** (attempted - 1) * (1 + Math.random() / 4);
    if (attempted >= attempts || waitMs > MAX_WAIT_MS) {
      // Once the key has worked, a 403 is about one model, which the agent may do without.
      const hopeless = failure.retryable || (status === 403 && !call.hasSucceeded);
      const fatal = status === 401 || failure.code === "PROVIDER_BILLING" || (hopeless && call.essential);
      return { failure, status, body, fatal };
    }
    call.onRetry(failure, waitMs);
    await sleep(waitMs, undefined, { signal: call.signal });
  }
}
