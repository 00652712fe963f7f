// What an agent that is not tied to one vendor must be told about a model behind the gateway.
import type { GatewayAccess } from "./harness.ts";

export interface ModelTraits {
  contextTokens: number;
  outputTokens: number;
  /** One of OpenAI's reasoning models, which refuse `max_tokens` and need their reasoning sent back. */
  openAiReasoning?: boolean;
}

/** The first match wins. Limits err low: a low context only compacts early, and a high output cap is refused. */
const FAMILIES: readonly [RegExp, ModelTraits][] = [
  [/claude-3/, { contextTokens: 200_000, outputTokens: 8192 }],
  [/claude/, { contextTokens: 200_000, outputTokens: 32_000 }],
  [/(^|\/)(gpt-[5-9]|o\d)/, { contextTokens: 200_000, outputTokens: 32_000, openAiReasoning: true }],
  [/gemini|kimi|gpt-4\.1/, { contextTokens: 200_000, outputTokens: 32_000 }],
];
const UNKNOWN_FAMILY: ModelTraits = { contextTokens: 128_000, outputTokens: 16_384 };

export function traitsOf(model: string): ModelTraits {
  return FAMILIES.find(([pattern]) => pattern.test(model.toLowerCase()))?.[1] ?? UNKNOWN_FAMILY;
}

/** The base URL as the vendors' SDKs take it: Anthropic's adds `/v1` itself. */
export const sdkBaseUrl = ({ url, api }: GatewayAccess): string => (api === "messages" ? url : `${url}/v1`);

/** Holds the turn's placeholder key, for agents whose configuration names a variable. */
export const KEY_VARIABLE = "TANGLE_GATEWAY_KEY";

/** What agents' own configuration calls the gateway. */
export const PROVIDER_NAME = "tangle";
