// Each API's counts, as ours.
import { tokenCount, type Usage, usageOf } from "../../api/usage.ts";
import { type Fields, fieldsOf } from "../../base/fields.ts";
import type { ModelApi } from "../../base/names.ts";
import { usageFrom } from "../../harnesses/claude-code/reader.ts";

interface Counts {
  /** With the cached tokens. */
  input: number;
  cacheRead: unknown;
  cacheWrite?: unknown;
  output: number;
  reasoning: unknown;
  total: unknown;
}

/** Some servers show thinking only in the total. */
function usageBy({ input, cacheRead, cacheWrite, output, reasoning, total }: Counts): Usage {
  const cache = { cacheReadInputTokens: tokenCount(cacheRead), cacheCreationInputTokens: tokenCount(cacheWrite) };
  const unlisted = input > 0 ? Math.max(0, tokenCount(total) - input - output) : 0;
  return usageOf({
    ...cache,
    inputTokens: input - cache.cacheReadInputTokens - cache.cacheCreationInputTokens,
    outputTokens: output + unlisted,
    reasoningTokens: tokenCount(reasoning) || unlisted,
  });
}

export function usageReported(api: ModelApi, reported: Fields): Usage {
  const sum = (...names: string[]): number => names.reduce((total, name) => total + tokenCount(reported[name]), 0);
  const output = fieldsOf(reported.output_tokens_details ?? reported.completion_tokens_details);
  if (api === "messages") return { ...usageFrom(reported), reasoningTokens: tokenCount(output.thinking_tokens) };
  if (api === "gemini") {
    return usageBy({
      input: sum("promptTokenCount", "toolUsePromptTokenCount"),
      cacheRead: reported.cachedContentTokenCount,
      output: sum("candidatesTokenCount", "thoughtsTokenCount"),
      reasoning: reported.thoughtsTokenCount,
      total: reported.totalTokenCount,
    });
  }
  const input = fieldsOf(reported.input_tokens_details ?? reported.prompt_tokens_details);
  return usageBy({
    input: tokenCount(reported.input_tokens ?? reported.prompt_tokens),
    cacheRead: input.cached_tokens,
    cacheWrite: input.cache_write_tokens,
    output: tokenCount(reported.output_tokens ?? reported.completion_tokens),
    reasoning: output.reasoning_tokens,
    total: reported.total_tokens,
  });
}
