import type { Usage } from "../../api/usage.ts";
import { tryRead } from "../../base/try-read.ts";
import type { Config, Price } from "../../formats/config.ts";
import type { Reading } from "./meter.ts";
import type { Provider } from "./providers.ts";

/** Dollars for one call, or null when the model's price is not known. */
export type Pricing = (model: string, reading: Reading) => number | null;

function atPrice({ input, output, cacheRead = input, cacheWrite = input }: Price, usage: Usage): number {
  const { inputTokens, outputTokens, cacheReadInputTokens, cacheCreationInputTokens } = usage;
  const cached = cacheReadInputTokens * cacheRead + cacheCreationInputTokens * cacheWrite;
  return (inputTokens * input + outputTokens * output + cached) / 1e6;
}

/** The user's own prices first, then the bundled list for this provider. Never another provider's price. */
export async function loadPricing(provider: Provider, config: Config): Promise<Pricing> {
  const { calcPrice, findProvider } = await import("@pydantic/genai-prices");
  const listed = findProvider({ providerApiUrl: provider.baseUrl }) ?? findProvider({ providerId: provider.name });
  const own = new Map(Object.entries(config.prices));
  return (model, { usage, longCacheWrites }) => {
    const price = own.get(`${provider.name}/${model}`) ?? own.get(model);
    if (price) return atPrice(price, usage);
    if (!listed) return null;
    const counts = {
      input_tokens: usage.totalTokens - usage.outputTokens,
      output_tokens: usage.outputTokens,
      cache_read_tokens: usage.cacheReadInputTokens,
      cache_write_tokens: usage.cacheCreationInputTokens,
      ...(longCacheWrites > 0 && { cache_write_1h_tokens: longCacheWrites }),
    };
    return tryRead(() => calcPrice(counts, model, { providerId: listed.id }))?.total_price ?? null;
  };
}

/** What one model call used and cost. */
export interface Spend {
  model: string;
  usage: Usage;
  /** False when the provider may have charged for more than `usage`. */
  counted: boolean;
  /** Null when the call is not counted, or the model has no price. */
  costUsd: number | null;
}
