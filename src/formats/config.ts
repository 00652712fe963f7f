import * as v from "valibot";
import { ALLOWED_HOST, CONFIGURED_AGENT, MODEL_APIS } from "../base/names.ts";
import { Text } from "../base/validate.ts";

const PerMillionTokens = v.pipe(v.number(), v.minValue(0));

const Apis = v.optional(v.pipe(v.array(v.picklist(MODEL_APIS)), v.minLength(1)), ["chat"]);
const Labels = v.record(v.string(), v.string());
const atLeast = (min: number) => v.pipe(v.number(), v.integer(), v.minValue(min));

const ModelSettings = v.partial(
  v.strictObject({
    contextTokens: atLeast(1024),
    outputTokens: atLeast(1),
    images: v.boolean(),
    reasoning: v.boolean(),
  }),
);
export type ModelSettings = v.InferOutput<typeof ModelSettings>;

const AgentConfig = v.strictObject({
  /** It speaks the Agent Client Protocol on its stdin and stdout. */
  command: v.pipe(v.array(Text), v.minLength(1)),
  apis: Apis,
  mode: v.optional(Text),
  env: v.optional(Labels, {}),
  /** By path in the agent's own folder. */
  files: v.optional(Labels, {}),
});
export type AgentConfig = v.InferOutput<typeof AgentConfig>;

const ProviderConfig = v.strictObject({
  /** As the provider's own SDK takes it: with `/v1` for the OpenAI APIs, without for Messages. */
  baseUrl: v.pipe(v.string(), v.url("must be a URL"), v.regex(/^https?:/, "must be an http or https URL")),
  apis: Apis,
  /** The variable that holds the key. Leave it out for a provider that needs none. */
  apiKeyEnv: v.optional(Text),
  /** The header that carries it, where that is not the API's usual one. */
  keyHeader: v.optional(v.pipe(v.string(), v.regex(/^[\w-]+$/, "must be a header's name"), v.toLowerCase())),
  headers: v.optional(Labels),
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

const KubernetesConfig = v.strictObject({
  context: v.optional(Text),
  namespace: v.optional(Text),
  /** Used when there is no `--environment`. */
  image: v.optional(Text),
  imagePullSecrets: v.optional(v.array(Text), []),
  runtimeClass: v.optional(Text),
  firecrackerRuntimeClass: v.optional(Text),
  requests: v.optional(Labels),
  limits: v.optional(Labels),
  nodeSelector: v.optional(Labels),
  tolerations: v.optional(v.array(v.looseObject({})), []),
  /** By `--accelerator-kind`. */
  accelerators: v.optional(
    v.record(
      v.string(),
      v.strictObject({ resource: Text, nodeSelector: v.optional(Labels), memoryGB: v.optional(v.number()) }),
    ),
    {},
  ),
  pendingSeconds: v.optional(atLeast(1), 300),
  /** A timer holds at most 24 days. */
  deadlineSeconds: v.optional(v.pipe(atLeast(10), v.maxValue(24 * 86_400)), 86_400),
  concurrency: v.optional(atLeast(1), 32),
});
export type KubernetesConfig = v.InferOutput<typeof KubernetesConfig>;

/** `config.json` in the Tangle home. It holds no secrets, and unknown keys are kept. */
export const Config = v.looseObject({
  activeSandbox: v.optional(Text),
  activeAuthProfile: v.optional(Text),
  authProfiles: v.optional(v.record(v.string(), v.object({ baseUrl: Text }))),
  providers: v.optional(v.record(v.string(), ProviderConfig), {}),
  /** Dollars per million tokens, by `model` or `provider/model`. */
  prices: v.optional(v.record(v.string(), Price), {}),
  /** By `model` or `provider/model`. */
  models: v.optional(v.record(v.string(), ModelSettings), {}),
  agents: v.optional(
    v.record(v.pipe(v.string(), v.regex(CONFIGURED_AGENT, "must be named acp-<name>")), AgentConfig),
    {},
  ),
  /** The agents whose login may enter a sandbox, where it cannot stay outside. */
  loginsInside: v.optional(v.array(Text), []),
  /** More package registries for set-up, each as `--allow-host` takes it. */
  registries: v.optional(
    v.array(v.pipe(v.string(), v.regex(ALLOWED_HOST.pattern, `must be ${ALLOWED_HOST.expected}`))),
    [],
  ),
  /** The keys of `tangle.toml`, for every project. */
  defaults: v.optional(v.record(v.string(), v.unknown())),
  /** Run with JSON on stdin when a run ends or needs an answer: a shell command, or a program and its arguments. */
  notify: v.optional(v.union([Text, v.pipe(v.array(v.string()), v.minLength(1))], "must be a command")),
  kubernetes: v.optional(KubernetesConfig, {}),
  /** Dollars an hour, for the cost of a fleet's machines. */
  computeRates: v.optional(
    v.strictObject({ machineHour: PerHour, cpuCoreHour: PerHour, memoryGbHour: PerHour, acceleratorHour: PerHour }),
  ),
});
export type Config = v.InferOutput<typeof Config>;
