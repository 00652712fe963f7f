// Chooses a turn's agent, provider and model, and whether it runs on an API key or a subscription login.
import type { SelectedBackend } from "../../api/prompt.ts";
import type { Backend } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import type { ModelApi } from "../../base/names.ts";
import type { Config } from "../../formats/config.ts";
import type { Harness } from "../../harnesses/harness.ts";
import { traitsOf } from "../../harnesses/models.ts";
import { allHarnesses, harnessNamed } from "../../harnesses/registry.ts";
import { chosenCloud, cloudProvider } from "../gateway/clouds.ts";
import { checkProvider, hasCredentials, knownProviders, type Provider } from "../gateway/providers.ts";
import { loginAdvice, loginCommand, needsConsent, signInDetails } from "../logins/failures.ts";
import { findLogins, goesInside, type Login, type LoginPlaces } from "../logins/find.ts";
import { providerOutside } from "../logins/outside.ts";
import { type Agents, notInstalled } from "./installed-agents.ts";

/** The harness, provider and model that a turn runs on. */
export interface SelectedAgent {
  harness: Harness;
  provider: Provider;
  /** Absent when the agent calls its vendor itself, on `login`. */
  api?: ModelApi;
  login?: Login;
  model?: string;
  detected: boolean;
}

export interface Situation extends LoginPlaces {
  config: Config;
  agents: Agents;
}

interface WantedModel {
  provider?: Provider;
  model?: string;
}

const VENDOR_MODELS: Record<string, RegExp> = {
  anthropic: /^(claude|haiku|sonnet|opus)/,
  openai: /^(gpt|o\d|codex)/,
  google: /^gemini/,
};

const CLOUDS = ["bedrock", "vertex", "foundry"];

const vendorOfModel = (model = ""): string | undefined =>
  Object.keys(VENDOR_MODELS).find((name) => VENDOR_MODELS[name]?.test(model));

/** Reads `provider/model`. A prefix that is not one of `providerNames` is part of the model's name, as at OpenRouter. */
function splitModel(wanted: Backend["model"], providerNames: string[]): { provider?: string; model?: string } {
  const [prefix = "", ...rest] = wanted?.model?.split("/") ?? [];
  const isPrefixed = !wanted?.provider && rest.length > 0 && providerNames.includes(prefix);
  return isPrefixed ? { provider: prefix, model: rest.join("/") || undefined } : { ...wanted };
}

function readWantedModel(asked: Backend["model"], providers: Provider[]): WantedModel | TangleError {
  const names = providers.map(({ name }) => name);
  const wanted = splitModel(asked, names);
  const provider = providers.find(({ name }) => name === wanted.provider);
  if (provider || !wanted.provider) return { provider, model: wanted.model };
  return new TangleError("MODEL_UNKNOWN", `There is no provider named ${wanted.provider}`, {
    nextStep: `Use ${names.join(" or ")}, or add it under "providers" in config.json.`,
  });
}

/** The providers that may serve the model, best first. A vendor's own endpoint serves no other vendor's model. */
function candidates({ provider, model }: WantedModel, providers: Provider[]): Provider[] {
  if (provider) return [provider];
  const vendor = vendorOfModel(model);
  const isOtherVendor = ({ name, baseUrl }: Provider): boolean =>
    vendor !== undefined &&
    name !== vendor &&
    /^https:\/\/(api\.(anthropic|openai)|generativelanguage\.googleapis)\.com/.test(baseUrl);
  const isLikely = ({ name, defaultModel }: Provider): boolean =>
    model !== undefined && (name === vendor || defaultModel === model || (!vendor && !(name in VENDOR_MODELS)));
  return providers.filter((one) => !isOtherVendor(one)).sort((a, b) => Number(isLikely(b)) - Number(isLikely(a)));
}

type Outcome = Omit<SelectedAgent, "detected"> | TangleError;

function agentOnKey(harness: Harness, wanted: WantedModel | TangleError, providers: Provider[]): Outcome {
  if (harness.apis.length === 0) {
    return new TangleError("CREDENTIALS_MISSING", `${harness.id} is not signed in`, {
      cause: `it works only with its own service, and ${harness.login?.token?.variable} is not set`,
      fix: `tangle login ${harness.id}`,
      details: signInDetails({ harness: harness.id }),
    });
  }
  if (wanted instanceof TangleError) return wanted;
  const apiOf = ({ apis }: Provider): ModelApi | undefined => apis.find((api) => harness.apis.includes(api));
  const usable = candidates(wanted, providers).filter(apiOf);
  if (usable.length === 0) {
    const asked = wanted.model ?? wanted.provider?.name;
    return new TangleError("HARNESS_MODEL_UNSUPPORTED", `${harness.id} cannot use ${asked}`, {
      cause: `it speaks only the ${harness.apis.join(" or ")} API, and that model's provider does not`,
      nextStep: "Choose another --model, or --harness pi or opencode, which speak them all.",
    });
  }
  const provider = usable.find(hasCredentials);
  if (!provider) {
    const variables = usable.map(({ keyVariable }) => keyVariable);
    const hasLogin = harness.login?.vendors.some(
      (vendor) => !wanted.provider || vendor.provider === wanted.provider.name,
    );
    return new TangleError("CREDENTIALS_MISSING", `${harness.id} has no model key${harness.login ? " or login" : ""}`, {
      cause: `${variables.join(" or ")} is not set`,
      nextStep: `Set it (the key stays outside the sandbox)${harness.login ? `, or ${loginAdvice(harness)}` : ""}.`,
      fix: `export ${variables[0]}=<key>`,
      details: hasLogin ? signInDetails({ harness: harness.id }) : undefined,
    });
  }
  const agentChooses = harness.hasDefaultModel && provider.name in VENDOR_MODELS;
  const model = wanted.model ?? (agentChooses ? undefined : provider.defaultModel);
  const isResponsesBetter =
    traitsOf(model ?? "").needsResponses && [provider, harness].every(({ apis }) => apis.includes("responses"));
  if (model || agentChooses)
    return { harness, provider, model, api: isResponsesBetter ? "responses" : apiOf(provider) };
  return new TangleError("MODEL_UNKNOWN", `No model is chosen for ${provider.name}`, {
    nextStep: `Add --model ${provider.name}/<model>, or give the provider a defaultModel in config.json.`,
  });
}

/** With no APIs, the gateway forwards nothing for it. */
function providerOf(login: Login, caller: CallerEnv): Provider {
  const { vendor } = login;
  if ("backend" in vendor) return providerOutside(login, vendor, caller);
  return { name: vendor.provider, baseUrl: `https://${vendor.hosts[0]}`, apis: [] };
}

/** Where the agent's own variables choose a cloud, unless the model is another provider's. */
function agentOnCloud(harness: Harness, backend: Backend, caller: CallerEnv, names: string[]): Outcome | undefined {
  const choice = chosenCloud(harness, caller);
  const { provider: named, model } = splitModel(backend.model, [...names, ...CLOUDS]);
  const isOwnModel = harness.apis.some(
    (api) => api === { anthropic: "messages", google: "gemini" }[vendorOfModel(model) ?? ""],
  );
  const isElsewhere = named
    ? names.includes(named) && !(named in VENDOR_MODELS && isOwnModel)
    : vendorOfModel(model) && !isOwnModel;
  if (named && CLOUDS.includes(named) && !names.includes(named) && !choice && harness.cloudVariables) {
    const variable = `CLAUDE_CODE_USE_${named.toUpperCase()}`;
    throw new TangleError("CREDENTIALS_MISSING", `This work is for ${named}, and ${variable} is not set`);
  }
  if (!choice || isElsewhere) return undefined;
  return { harness, provider: cloudProvider(choice, caller), api: "messages", model };
}

/** `providers` are the names that a model's prefix may be, besides the logins' own. */
function agentOnLogin(
  harness: Harness,
  { account, model: wanted }: Backend,
  places: Situation,
  providers: string[],
): Outcome | undefined {
  const logins = findLogins(harness, places, account);
  if (account && logins.length === 0) {
    return new TangleError("CREDENTIALS_MISSING", `${harness.id} has no login under the account ${account}`, {
      fix: loginCommand({ harness: harness.id, account }),
      details: signInDetails({ harness: harness.id, account }),
    });
  }
  const names = [...providers, ...(harness.login?.vendors ?? []).map(({ provider }) => provider)];
  const { provider, model: wantedModel } = splitModel(wanted, names);
  const maker = vendorOfModel(wantedModel);
  // A vendor with models of its own serves no other vendor's.
  const mayServeModel = (name: string): boolean => !maker || !(name in VENDOR_MODELS) || name === maker;
  const login = logins.find(({ vendor }) => (provider ? vendor.provider === provider : mayServeModel(vendor.provider)));
  if (!login) {
    if (!account) return undefined;
    const asked = wantedModel ?? provider;
    return new TangleError("HARNESS_MODEL_UNSUPPORTED", `The account ${account} cannot use ${asked}`, {
      cause: `its login is for ${logins.map(({ vendor }) => vendor.provider).join(" and ")}`,
      nextStep: "Choose another --model or --account.",
    });
  }
  const model = wantedModel ?? login.vendor.defaultModel;
  if (!model && !harness.hasDefaultModel) {
    return new TangleError("MODEL_UNKNOWN", `No model is chosen for ${harness.id}'s ${login.vendor.provider} login`, {
      nextStep: `Add --model ${login.vendor.provider}/<model>.`,
    });
  }
  if (goesInside(login) && !places.config.loginsInside.includes(harness.id)) return needsConsent(login);
  const through = providerOf(login, places.caller);
  return { harness, provider: through, api: through.apis[0], model, login };
}

function refuseModel({ id, apis }: Harness, { model }: Backend): TangleError | undefined {
  if (apis.length > 0 || !model?.model) return undefined;
  return new TangleError("UNSUPPORTED", `--model cannot be used with ${id}`, { cause: "it chooses its own models" });
}

/**
 * The agent, provider and model for a turn. With no harness named, the first that is installed and has a key, else
 * the first that has a login.
 */
export function selectAgent(backend: Backend = {}, situation: Situation): SelectedAgent {
  const { caller, config, agents } = situation;
  const providers = knownProviders(caller, config);
  const harnesses = backend.type ? [harnessNamed(backend.type, config)] : allHarnesses(config);
  const installed = harnesses.filter(agents.has);
  if (installed.length === 0) throw notInstalled(harnesses, agents);
  const names = providers.map(({ name }) => name);
  const backendOf = ({ modelVariable = "" }: Harness): Backend => {
    const model = backend.model?.model ?? (caller[modelVariable]?.trim() || undefined);
    return { ...backend, model: { ...backend.model, model } };
  };
  const onKey = (harness: Harness): Outcome =>
    agentOnKey(harness, readWantedModel(backendOf(harness).model, providers), providers);
  function onCloud(harness: Harness): Outcome | undefined {
    try {
      return agentOnCloud(harness, backendOf(harness), caller, names);
    } catch (error) {
      // The work would have been the first agent's, and so must not go to the next one's account.
      if (harness === installed[0]) throw error;
      return TangleError.from(error);
    }
  }
  const ways: ((harness: Harness) => Outcome | undefined)[] = [
    (harness) => (backend.account ? undefined : (onCloud(harness) ?? onKey(harness))),
    (harness) => agentOnLogin(harness, backendOf(harness), situation, names),
  ];
  const failures: TangleError[] = [];
  for (const way of ways) {
    for (const harness of installed) {
      const outcome = refuseModel(harness, backend) ?? way(harness);
      if (outcome instanceof TangleError) failures.push(outcome);
      else if (outcome) {
        checkProvider(outcome.provider);
        return { ...outcome, detected: !backend.type };
      }
    }
  }
  // Report the failure that is easiest to fix: a missing model before a missing key.
  const consent = failures.find(({ advice }) => advice.fix?.endsWith("--allow-inside"));
  const telling = ["MODEL_UNKNOWN", "CREDENTIALS_MISSING"].map((code) => failures.find((one) => one.code === code));
  throw consent ?? telling.find(Boolean) ?? failures[0];
}

export const describeAgent = ({ harness, provider, model, detected }: SelectedAgent): SelectedBackend => ({
  harness: harness.id,
  provider: provider.name,
  model,
  detected,
});
