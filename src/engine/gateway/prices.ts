import type { ModelInfo, Provider as PriceList } from "@pydantic/genai-prices";
import type { Usage } from "../../api/usage.ts";
import { tryRead } from "../../base/try-read.ts";
import type { Config, Price } from "../../formats/config.ts";
import { readRefreshedPrices } from "../../formats/price-list.ts";
import type { Billed } from "./meter.ts";
import { newerModels } from "./newer-prices.ts";
import type { Provider } from "./providers.ts";

export interface Pricing {
  /** Dollars for one call, or null when that is not known. */
  of(model: string, billed: Billed): number | null;
  /** For a model with no price of its own: the dearest of its family, at whose price it is charged. */
  standIn(model: string): string | undefined;
}

/** What one model call used and cost. */
export interface Spend {
  model: string;
  usage: Usage;
  /** False when the provider may have charged for more than `usage`. */
  counted: boolean;
  /** Null when the call is not counted, or the model has no price. */
  costUsd: number | null;
  /** The model at whose price the cost is estimated. */
  pricedAs?: string;
}

interface Listing {
  info?: ModelInfo;
  /** `info` is that of another model of the family. */
  isEstimate: boolean;
}

/** By vendor. The group names a line of models within the family. */
const FAMILIES: Record<string, RegExp> = {
  anthropic: /claude-(?:[\d.-]+)?([a-z]+)/,
  openai: /(?:^|[./])gpt-(?:[5-9]|\d\d)[\d.]*(?:-([a-z]+))?/,
  google: /gemini-[\d.]+-([a-z]+(?:-lite)?)/,
};
const SAMPLE = { input_tokens: 100_000, output_tokens: 100_000 };
/** What Anthropic and OpenAI both charge. */
const USD_PER_SEARCH = 0.01;

function atPrice(
  { input, output, cacheRead = input, cacheWrite = input }: Price,
  { usage, webSearches = 0 }: Billed,
): number {
  const { inputTokens, outputTokens, cacheReadInputTokens, cacheCreationInputTokens } = usage;
  const cached = cacheReadInputTokens * cacheRead + cacheCreationInputTokens * cacheWrite;
  return (inputTokens * input + outputTokens * output + cached) / 1e6 + webSearches * USD_PER_SEARCH;
}

const countsOf = ({ usage, longCacheWrites, webSearches }: Billed): Record<string, number> => ({
  input_tokens: usage.totalTokens - usage.outputTokens,
  output_tokens: usage.outputTokens,
  cache_read_tokens: usage.cacheReadInputTokens,
  cache_write_tokens: usage.cacheCreationInputTokens,
  ...(longCacheWrites && { cache_write_1h_tokens: longCacheWrites }),
  ...(webSearches && { web_searches: webSearches }),
});

const listOf = (models: ModelInfo[]): PriceList => ({ id: "tangle", name: "tangle", api_pattern: "", models });

/** The user's own prices first, then the lists for this provider, then an estimate. A provider on no list has none. */
export async function loadPricing(provider: Provider, config: Config, home: string): Promise<Pricing> {
  const { calcPrice, findProvider } = await import("@pydantic/genai-prices");
  const providerId = provider.pricedAs ?? provider.name;
  const listed = findProvider({ providerApiUrl: provider.baseUrl }) ?? findProvider({ providerId });
  const refreshed = await readRefreshedPrices<PriceList>(home);
  const own = new Map(Object.entries(config.prices));
  const ownPrice = (model: string): Price | undefined => own.get(`${provider.name}/${model}`) ?? own.get(model);
  const modelsOf = (id: string): ModelInfo[] => [
    ...(refreshed.find((one) => one.id === id)?.models ?? []),
    ...(findProvider({ providerId: id })?.models ?? []),
    ...newerModels(id),
  ];
  const priceOf = (counts: Record<string, number>, info: ModelInfo, tier?: string): number | undefined => {
    const only = listOf([{ ...info, match: { equals: "it" } }]);
    const priceContext = tier ? { service_tier: tier } : undefined;
    return tryRead(() => calcPrice(counts, "it", { provider: only, priceContext }))?.total_price;
  };

  function dearestLike(model: string): ModelInfo | undefined {
    const [vendor, pattern] = Object.entries(FAMILIES).find(([, one]) => one.test(model)) ?? [];
    if (!vendor || !pattern) return undefined;
    const family = modelsOf(vendor).filter(({ id }) => pattern.test(id) && !/image|audio|tts|live/.test(id));
    const line = family.filter(({ id }) => pattern.exec(id)?.[1] === pattern.exec(model)?.[1]);
    const priced = (line.length > 0 ? line : family).map((info) => ({ info, usd: priceOf(SAMPLE, info) ?? 0 }));
    return priced.sort((a, b) => b.usd - a.usd)[0]?.info;
  }

  const found = new Map<string, Listing>();
  function find(model: string): Listing {
    if (!listed || ownPrice(model)) return { isEstimate: false };
    const known = found.get(model);
    if (known) return known;
    const models = [listed.id, ...(listed.fallback_model_providers ?? [])].flatMap(modelsOf);
    const exact = tryRead(() => calcPrice(SAMPLE, model, { provider: listOf(models) }))?.model;
    const entry = { info: exact ?? dearestLike(model.toLowerCase()), isEstimate: !exact };
    found.set(model, entry);
    return entry;
  }

  return {
    of(model, billed) {
      const price = ownPrice(model);
      if (price) return atPrice(price, billed);
      const { info } = find(model);
      // No list has the price of fast mode.
      return (info && !billed.isFast ? priceOf(countsOf(billed), info, billed.tier) : null) ?? null;
    },
    standIn(model) {
      const { info, isEstimate } = find(model);
      return isEstimate ? info?.id : undefined;
    },
  };
}
