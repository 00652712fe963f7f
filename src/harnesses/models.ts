// What an agent that is not tied to one vendor must be told about a model behind the gateway.
import type { ModelSettings } from "../formats/config.ts";
import type { GatewayAccess, TurnSetup } from "./harness.ts";

export interface ModelTraits extends Required<ModelSettings> {
  /** One of OpenAI's reasoning models, which refuse `max_tokens` and need their reasoning sent back. */
  openAiReasoning?: boolean;
  /** Chat Completions refuses it tools while it reasons. */
  needsResponses?: boolean;
  /** A Claude model that takes an effort, and no budget for thinking. */
  adaptiveThinking?: boolean;
}

const CAPABLE = { contextTokens: 200_000, outputTokens: 32_000, images: true, reasoning: true };

/** The first match wins. Output caps err low, as one that is too high is refused. */
const FAMILIES: readonly [RegExp, ModelTraits][] = [
  [/claude-3/, { ...CAPABLE, outputTokens: 8192, reasoning: false }],
  [/claude-[a-z]+-(4[-.][6-9]|[5-9])\b/, { ...CAPABLE, contextTokens: 1_000_000, adaptiveThinking: true }],
  [/claude/, CAPABLE],
  [/(^|\/)gpt-(5\.[5-9]|[6-9])/, { ...CAPABLE, contextTokens: 272_000, openAiReasoning: true, needsResponses: true }],
  [/(^|\/)(gpt-5|o\d)/, { ...CAPABLE, openAiReasoning: true }],
  [/gemini-(2\.5|[3-9])/, { ...CAPABLE, contextTokens: 1_000_000 }],
  [/deepseek-(v[4-9]|flash)/, { ...CAPABLE, contextTokens: 1_000_000, images: false }],
  [/gemini|gpt-4\.1/, { ...CAPABLE, reasoning: false }],
  [/kimi/, { ...CAPABLE, images: false, reasoning: false }],
];
const UNKNOWN_FAMILY: ModelTraits = { contextTokens: 128_000, outputTokens: 16_384, images: false, reasoning: false };

export function traitsOf(model: string, own: ModelSettings = {}): ModelTraits {
  const usual = FAMILIES.find(([pattern]) => pattern.test(model.toLowerCase()))?.[1] ?? UNKNOWN_FAMILY;
  const outputTokens = Math.min(usual.outputTokens, Math.floor((own.contextTokens ?? usual.contextTokens) / 4));
  return { ...usual, outputTokens, ...own };
}

export const traitsIn = ({ model = "", modelSettings }: TurnSetup): ModelTraits => traitsOf(model, modelSettings);

/** The base URL as the vendors' SDKs take it: Anthropic's and Google's add the version themselves. */
export const sdkBaseUrl = ({ url, api }: GatewayAccess): string => (/^(chat|responses)$/.test(api) ? `${url}/v1` : url);

/** Holds the turn's placeholder key, for agents whose configuration names a variable. */
export const KEY_VARIABLE = "TANGLE_GATEWAY_KEY";

/** What agents' own configuration calls the gateway. */
export const PROVIDER_NAME = "tangle";
