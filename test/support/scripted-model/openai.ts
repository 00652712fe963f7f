// What Chat Completions and Responses share.
import type { Usage } from "../../../src/api/usage.ts";
import { type Json, textsOf } from "./dialect.ts";

const ERROR_CODES: Record<number, string> = {
  401: "invalid_api_key",
  404: "model_not_found",
  429: "rate_limit_exceeded",
};

export function openAiError(status: number, message: string): Json {
  const type = status >= 500 ? "server_error" : "invalid_request_error";
  return { error: { message, type, param: null, code: ERROR_CODES[status] ?? null } };
}

/** The input count includes cached tokens. `input` and `output` are each API's words for the two sides. */
export function openAiUsage(usage: Usage, input: string, output: string): Json {
  const written = usage.cacheCreationInputTokens;
  return {
    [`${input}_tokens`]: usage.totalTokens - usage.outputTokens,
    [`${input}_tokens_details`]: {
      cached_tokens: usage.cacheReadInputTokens,
      ...(written && { cache_write_tokens: written }),
    },
    [`${output}_tokens`]: usage.outputTokens,
    [`${output}_tokens_details`]: { reasoning_tokens: usage.reasoningTokens },
    total_tokens: usage.totalTokens,
  };
}

export const systemTextsOf = (history: Json[]): string[] =>
  history.filter(({ role }) => role === "system" || role === "developer").flatMap(({ content }) => textsOf(content));
