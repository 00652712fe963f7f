// What a provider means when it says no, with a status or in the middle of a stream.
import { TangleError } from "../../base/errors.ts";
import { fieldsOf } from "../../base/fields.ts";
import { countOf, parseFields, textOf } from "../../harnesses/fields.ts";
import { type Provider, scrub } from "./providers.ts";

const OUT_OF_CREDIT =
  /insufficient_quota|credit[ _]balance|billing_(hard_limit|error)|specified API usage limits|spend_limit_(reached|exceeded)/i;
/** By an event's type or code. Any other is taken for a fault of the request. */
const EVENT_STATUS: [RegExp, number][] = [
  [/rate_limit|throttl|resource_exhausted|usage_limit/i, 429],
  [/overload|unavailable|internal|server_error|api_error|timeout|slow_down|modelStream|^$/i, 503],
  [/authentication|invalid_api_key/i, 401],
];

export interface Refusal {
  failure: TangleError;
  status: number;
  /** With the key removed. */
  body: string;
  /** How long the provider asks for. */
  waitMs?: number;
  /** No answer came. If the connection was made, the request may have arrived and been charged. */
  connection?: "refused" | "dropped";
}

function reasonIn(body: string): string {
  const { error, message, detail } = parseFields(body);
  const reasons = [fieldsOf(error).message, message, error, detail, body.trim()];
  return (reasons.map(textOf).find(Boolean) ?? "").slice(0, 500);
}

function classify({ name, keyVariable }: Provider, status: number, body: string, cause: string): TangleError {
  const said = { status, cause };
  if (status === 402 || OUT_OF_CREDIT.test(body)) {
    const nextStep = "Add credit to the account or raise its limit, or use another --model.";
    return new TangleError("PROVIDER_BILLING", `The ${name} account is out of credit`, { ...said, nextStep });
  }
  // Gemini answers a bad key with a 400.
  if (status === 401 || status === 403 || body.includes("API_KEY_INVALID")) {
    return new TangleError("PROVIDER_AUTH", `${name} rejected the key`, {
      ...said,
      nextStep: keyVariable ? `Set ${keyVariable} to a working key.` : `Give ${name} an apiKeyEnv in config.json.`,
      fix: keyVariable && `export ${keyVariable}=<key>`,
    });
  }
  if (status === 429) {
    const nextStep = "Wait for the limit to reset, then continue with --session.";
    return new TangleError("PROVIDER_RATE_LIMITED", `${name} is limiting your requests`, { ...said, nextStep });
  }
  if (status >= 500 || status === 408) {
    const nextStep = "Continue later with --session. With a longer --timeout, a turn waits longer.";
    return new TangleError("PROVIDER_UNAVAILABLE", `${name} is failing`, { ...said, nextStep });
  }
  if (status === 404) {
    const nextStep = "Check --model and the provider's base URL.";
    return new TangleError("MODEL_UNKNOWN", `${name} does not know that model or route`, { ...said, nextStep });
  }
  return new TangleError("AGENT_FAILED", `${name} refused the agent's request`, said);
}

/** When a subscription's limit resets, in epoch milliseconds. */
function resetTime(headers: Headers, body: string): number | undefined {
  const { resets_at, resets_in_seconds } = fieldsOf(parseFields(body).error);
  const isRejected = headers.get("anthropic-ratelimit-unified-status") === "rejected";
  const seconds = isRejected ? Number(headers.get("anthropic-ratelimit-unified-reset")) : countOf(resets_at);
  const time = seconds * 1000 || (countOf(resets_in_seconds) && Date.now() + countOf(resets_in_seconds) * 1000);
  return time > 0 && time < 1e13 ? time : undefined;
}

function retryAfterMs(headers: Headers): number | undefined {
  const value = headers.get("retry-after");
  if (!value) return undefined;
  const waitMs = /^[\d.]+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
  return Number.isNaN(waitMs) ? undefined : Math.max(0, waitMs);
}

export function refusalOf(provider: Provider, status: number, said: string, headers: Headers = new Headers()): Refusal {
  const body = scrub(provider, said);
  const resetAt = resetTime(headers, body);
  const cause = reasonIn(body) + (resetAt ? ` (resets ${new Date(resetAt).toISOString()})` : "");
  const waitMs = resetAt ? resetAt - Date.now() : retryAfterMs(headers);
  return { failure: classify(provider, status, body, cause), status, body, waitMs };
}

/** `error` is what an event says after the status 200. */
export function refusalInStream(provider: Provider, error: object): Refusal {
  const { type, code, status } = fieldsOf(error);
  const kind = [code, type, status].map(textOf).join("");
  const named = Number(code) >= 400 && Number(code) < 600 ? Number(code) : undefined;
  const meant = named ?? EVENT_STATUS.find(([pattern]) => pattern.test(kind))?.[1] ?? 400;
  return refusalOf(provider, meant, JSON.stringify({ type: "error", error }));
}
