import { type Usage, usageOf } from "../../api/usage.ts";
import { countOf, listOf, textOf } from "../../harnesses/fields.ts";
import type { ModelRequest } from "../gateway/model-request.ts";
import type { Pricing } from "../gateway/prices.ts";

/** For Anthropic's search tool, where the request sets no limit. */
const USUAL_SEARCHES = 10;

/** The most that a call can cost, by its tokens. Its input may all be written to the cache, at the dearer rate. */
export function worstCase(call: {
  model: string;
  request: ModelRequest;
  body: Buffer;
  pricing: Pricing;
}): (input: number, output: number) => number | null {
  const { model, request, body, pricing } = call;
  const searches = listOf(request.tools).filter(({ type }) => /^web_search_\d/.test(textOf(type)));
  const terms = {
    webSearches: searches.reduce((sum, { max_uses }) => sum + (countOf(max_uses) || USUAL_SEARCHES), 0),
    // A cheaper tier may fall back to the usual one.
    tier: /^(priority|fast)$/.exec(textOf(request.service_tier))?.[0],
    isFast: request.speed === "fast",
  };
  const mayCacheLong = body.includes('"ttl"');
  return (input, outputTokens) => {
    const priceOf = (counts: Partial<Usage>, longCacheWrites = 0): number | null =>
      pricing.of(model, { ...terms, usage: usageOf({ ...counts, outputTokens }), longCacheWrites });
    const plain = priceOf({ inputTokens: input });
    const cached = priceOf({ cacheCreationInputTokens: input }, mayCacheLong ? input : 0);
    return plain === null ? null : Math.max(plain, cached ?? 0);
  };
}
