// Reading and setting the most that a request lets the model write, in each API's terms.
import type { ModelApi } from "../../base/names.ts";
import type { ModelTraits } from "../../harnesses/models.ts";
import type { ModelRequest } from "../gateway/model-request.ts";

/** Less than this cannot hold a tool call or an answer, so it would be spent for nothing. */
const LEAST_USEFUL_TOKENS = 256;
/** Anthropic's least thinking budget, which the cap must exceed. */
const LEAST_THINKING_TOKENS = 1024;

const positive = (value: unknown): number | undefined =>
  Number.isSafeInteger(value) && (value as number) > 0 ? (value as number) : undefined;

function fieldOf(api: ModelApi, request: ModelRequest, traits: ModelTraits): string {
  if (api !== "chat") return api === "messages" ? "max_tokens" : "max_output_tokens";
  if (request.max_completion_tokens) return "max_completion_tokens";
  return !request.max_tokens && traits.openAiReasoning ? "max_completion_tokens" : "max_tokens";
}

export interface OutputCap {
  /** The request's own cap, or one that its model accepts. */
  wanted: number;
  least: number;
  /** Chat Completions can ask for several answers, each up to the cap. */
  answers: number;
  /** The request with this cap. */
  apply(tokens: number): ModelRequest;
}

function geminiCap(request: ModelRequest, traits: ModelTraits): OutputCap {
  const { maxOutputTokens, candidateCount } = request.generationConfig ?? {};
  const wanted = positive(maxOutputTokens) ?? traits.outputTokens;
  return {
    wanted,
    least: Math.min(wanted, LEAST_USEFUL_TOKENS),
    answers: positive(candidateCount) ?? 1,
    apply: (tokens) => ({ ...request, generationConfig: { ...request.generationConfig, maxOutputTokens: tokens } }),
  };
}

export function outputCapOf(api: ModelApi, request: ModelRequest, traits: ModelTraits): OutputCap {
  if (api === "gemini") return geminiCap(request, traits);
  const field = fieldOf(api, request, traits);
  const wanted = positive(request[field]) ?? traits.outputTokens;
  const thinking = positive(request.thinking?.budget_tokens);
  const least = Math.min(wanted, LEAST_USEFUL_TOKENS + (thinking ? LEAST_THINKING_TOKENS : 0));
  const apply = (tokens: number): ModelRequest => ({
    ...request,
    // Some servers obey only `max_tokens`, so a request that has it gets the cap there too.
    ...(request.max_tokens ? { max_tokens: tokens } : {}),
    [field]: tokens,
    ...(thinking &&
      thinking >= tokens && { thinking: { ...request.thinking, budget_tokens: tokens - LEAST_USEFUL_TOKENS } }),
  });
  return { wanted, least, answers: positive(request.n) ?? 1, apply };
}
