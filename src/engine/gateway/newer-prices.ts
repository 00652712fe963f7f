// Models that the bundled list lacks, at the prices in @earendil-works/pi-ai 1.10.0.
import type { ModelInfo, TieredPrices } from "@pydantic/genai-prices";

/** Dollars for a million tokens. */
type Rates = [input: number, output: number, cacheRead: number, cacheWrite: number];

const LONG_CONTEXT_TOKENS = 272_000;

const RATES: Record<string, Record<string, Rates>> = {
  anthropic: { "claude-fable-5-2": [8, 40, 0.2, 10] },
  openai: {
    "gpt-5.6-cyber": [12.5, 75, 1.25, 15.625],
    "gpt-6-cyber": [20, 100, 2, 25],
    "gpt-6.1-terra": [1, 5, 0.05, 1.25],
    "gpt-6.2-sol": [2, 10, 0.1, 2.5],
    "gpt-6.2-astra": [8, 40, 0.4, 10],
    "gpt-6.3-astra": [8, 40, 0.4, 10],
  },
  google: {
    "gemini-4-argon": [4, 20, 0.2, 4],
    "gemini-4-carbon": [4, 20, 0.2, 4],
    "gemini-4-neon": [3, 15, 0.15, 3],
    "gemini-4-hydrogen": [1.5, 7.5, 0.075, 1.5],
  },
};

export function newerModels(vendor: string): ModelInfo[] {
  const longer = (base: number, factor: number): number | TieredPrices =>
    vendor === "openai" ? { base, tiers: [{ start: LONG_CONTEXT_TOKENS, price: base * factor }] } : base;
  return Object.entries(RATES[vendor] ?? {}).map(([id, [input, output, cacheRead, cacheWrite]]) => ({
    id,
    match: { equals: id },
    prices: {
      input_mtok: longer(input, 2),
      output_mtok: longer(output, 1.5),
      cache_read_mtok: longer(cacheRead, 2),
      cache_write_mtok: longer(cacheWrite, 2),
      ...(vendor === "anthropic" && { cache_write_1h_mtok: input * 2 }),
      web_searches_kcount: 10,
    },
  }));
}
