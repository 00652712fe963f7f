import type { Config } from "../../contract/config.ts";
import { TangleError } from "../../contract/errors.ts";
import type { CallerEnv } from "../../contract/local-engine.ts";
import type { HarnessId, ModelApi } from "../../contract/names.ts";
import type { SelectedBackend } from "../../contract/prompt.ts";
import type { Backend } from "../../contract/sandbox.ts";
import type { Harness } from "../../harnesses/harness.ts";
import { HARNESSES } from "../../harnesses/registry.ts";
import { checkProvider, hasCredentials, knownProviders, type Provider } from "../gateway/providers.ts";
import { type Agents, notInstalled } from "./installed-agents.ts";

export interface Seat {
  harness: Harness;
  provider: Provider;
  api: ModelApi;
  model?: string;
  detected: boolean;
}

export interface Situation {
  caller: CallerEnv;
  config: Config;
  agents: Agents;
}

interface ModelWish {
  provider?: Provider;
  model?: string;
}

const VENDOR_MODELS: Record<string, RegExp> = { anthropic: /^(claude|haiku|sonnet|opus)/, openai: /^(gpt|o\d|codex)/ };

function readModelWish(wish: Backend["model"], providers: Provider[]): ModelWish {
  const named = (name: string | undefined): Provider | undefined => providers.find((one) => one.name === name);
  const [prefix, ...rest] = wish?.model?.split("/") ?? [];
  if (!wish?.provider) {
    // Any other prefix is part of the model's name, as at OpenRouter.
    const provider = rest.length > 0 ? named(prefix) : undefined;
    return provider ? { provider, model: rest.join("/") || undefined } : { model: wish?.model };
  }
  const provider = named(wish.provider);
  if (provider) return { provider, model: wish.model };
  throw new TangleError("MODEL_UNKNOWN", `There is no provider named ${wish.provider}`, {
    nextStep: `Use ${providers.map(({ name }) => name).join(" or ")}, or add it under "providers" in config.json.`,
  });
}

/** The providers that may serve the wish, best first. A vendor's own endpoint serves no other vendor's model. */
function candidates({ provider, model }: ModelWish, providers: Provider[]): Provider[] {
  if (provider) return [provider];
  const vendor = Object.keys(VENDOR_MODELS).find((name) => VENDOR_MODELS[name]?.test(model ?? ""));
  const isOtherVendor = ({ name, baseUrl }: Provider): boolean =>
    vendor !== undefined && name !== vendor && /^https:\/\/api\.(anthropic|openai)\.com/.test(baseUrl);
  const isLikely = ({ name, defaultModel }: Provider): boolean =>
    model !== undefined && (name === vendor || defaultModel === model || (!vendor && !(name in VENDOR_MODELS)));
  return providers.filter((one) => !isOtherVendor(one)).sort((a, b) => Number(isLikely(b)) - Number(isLikely(a)));
}

function seatFor(harness: Harness, wish: ModelWish, providers: Provider[]): Omit<Seat, "detected"> | TangleError {
  const apiOf = ({ apis }: Provider): ModelApi | undefined => apis.find((api) => harness.apis.includes(api));
  const usable = candidates(wish, providers).filter(apiOf);
  if (usable.length === 0) {
    return new TangleError(
      "HARNESS_MODEL_UNSUPPORTED",
      `${harness.id} cannot use ${wish.model ?? wish.provider?.name}`,
      {
        cause: `it speaks only the ${harness.apis.join(" or ")} API, and that model's provider does not`,
        nextStep: "Choose another --model, or --harness pi or opencode, which speak all three.",
      },
    );
  }
  const provider = usable.find(hasCredentials);
  if (!provider) {
    const variables = usable.map(({ keyVariable }) => keyVariable);
    return new TangleError("CREDENTIALS_MISSING", `${harness.id} has no model key`, {
      cause: `${variables.join(" or ")} is not set`,
      nextStep: "Set it. The key stays outside the sandbox.",
      fix: `export ${variables[0]}=<key>`,
    });
  }
  const agentChooses = harness.hasDefaultModel && provider.name in VENDOR_MODELS;
  const model = wish.model ?? (agentChooses ? undefined : provider.defaultModel);
  if (model || agentChooses) return { harness, provider, model, api: apiOf(provider) as ModelApi };
  return new TangleError("MODEL_UNKNOWN", `No model is chosen for ${provider.name}`, {
    nextStep: `Add --model ${provider.name}/<model>, or give the provider a defaultModel in config.json.`,
  });
}

/** The agent, provider and model for a turn. With no harness named, the first that is installed and has a key. */
export function selectSeat(backend: Backend | undefined, { caller, config, agents }: Situation): Seat {
  const providers = knownProviders(caller, config);
  const wish = readModelWish(backend?.model, providers);
  const named: HarnessId | undefined = backend?.type;
  const harnesses = named ? [HARNESSES[named]] : Object.values(HARNESSES);
  const installed = harnesses.filter(agents.has);
  if (installed.length === 0) throw notInstalled(harnesses, agents);
  const outcomes = installed.map((harness) => seatFor(harness, wish, providers));
  const seat = outcomes.find((one): one is Omit<Seat, "detected"> => !(one instanceof TangleError));
  if (!seat) throw (outcomes as TangleError[]).find(({ code }) => code !== "HARNESS_MODEL_UNSUPPORTED") ?? outcomes[0];
  checkProvider(seat.provider);
  return { ...seat, detected: !named };
}

export const describeSeat = ({ harness, provider, model, detected }: Seat): SelectedBackend => ({
  harness: harness.id,
  provider: provider.name,
  model,
  detected,
});
