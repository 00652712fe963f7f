import * as v from "valibot";
import { MODEL_APIS } from "./names.ts";
import { Text } from "./sandbox.ts";

const PerMillionTokens = v.pipe(v.number(), v.minValue(0));

export const ProviderConfig = v.strictObject({
  /** As the provider's own SDK takes it: with `/v1` for the OpenAI APIs, without for Messages. */
  baseUrl: v.pipe(v.string(), v.url("must be a URL"), v.regex(/^https?:/, "must be an http or https URL")),
  apis: v.optional(v.pipe(v.array(v.picklist(MODEL_APIS)), v.minLength(1)), ["chat"]),
  /** The variable that holds the key. Leave it out for a provider that needs none. */
  apiKeyEnv: v.optional(Text),
  defaultModel: v.optional(Text),
});

export const Price = v.strictObject({
  input: PerMillionTokens,
  output: PerMillionTokens,
  cacheRead: v.optional(PerMillionTokens),
  cacheWrite: v.optional(PerMillionTokens),
});
export type Price = v.InferOutput<typeof Price>;

const PerHour = v.optional(v.pipe(v.number(), v.minValue(0)));

/** `config.json` in the Tangle home. It holds no secrets, and unknown keys are kept. */
export const Config = v.looseObject({
  activeSandbox: v.optional(Text),
  providers: v.optional(v.record(v.string(), ProviderConfig), {}),
  /** Dollars per million tokens, by `model` or `provider/model`. */
  prices: v.optional(v.record(v.string(), Price), {}),
  /** Dollars an hour, for the cost of a fleet's machines. */
  computeRates: v.optional(
    v.strictObject({ machineHour: PerHour, cpuCoreHour: PerHour, memoryGbHour: PerHour, acceleratorHour: PerHour }),
  ),
});
export type Config = v.InferOutput<typeof Config>;
