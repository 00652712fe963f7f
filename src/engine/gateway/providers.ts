import { TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import type { ModelApi } from "../../base/names.ts";
import type { Config, ModelSettings } from "../../formats/config.ts";
import type { Cloud } from "../../harnesses/harness.ts";
import type { Backend } from "../../harnesses/login.ts";

/** A subscription's token, and the headers that go with it. */
export type Credential = Pick<Provider, "key" | "headers">;

export interface Provider {
  name: string;
  baseUrl: string;
  /** Best first. */
  apis: readonly ModelApi[];
  /** The variable that the key comes from; none for a provider that needs no key. */
  keyVariable?: string;
  key?: string;
  /** The header for the key, in place of the API's usual one. `authorization` makes it a bearer token. */
  keyHeader?: string;
  /** The user's own, which may hold secrets. */
  headers?: Record<string, string>;
  defaultModel?: string;
  /** Its id in the list of prices, where that is not its name. */
  pricedAs?: string;
  cloud?: Cloud;
  /** `credential` renews the login when that is due, or when `rejected` is still its token. */
  subscription?: Pick<Backend, "adapt" | "mayRefuseOutputCap"> & {
    credential(rejected?: string): Promise<Credential>;
  };
}

export const ROUTER = "router";

export const hasCredentials = (provider: Provider): boolean => !provider.keyVariable || Boolean(provider.key);

/** The first of these variables that is set, else the first. Each goes in the header beside it. */
export function keyIn(caller: CallerEnv, forms: Record<string, string>): Pick<Provider, "keyVariable" | "keyHeader"> {
  const names = Object.keys(forms);
  const keyVariable = names.find((name) => caller[name]) ?? (names[0] as string);
  return { keyVariable, keyHeader: forms[keyVariable] };
}

export const withKey = (caller: CallerEnv, provider: Provider): Provider => ({
  ...provider,
  key: provider.keyVariable && caller[provider.keyVariable]?.trim(),
});

/** `Name: value` lines. One with no colon is left for `checkProvider` to refuse. */
export function headerLines(text = ""): Record<string, string> {
  const lines = text.split(/\r?\n/).filter((line) => line.trim());
  const pairs = lines.map((line) => (line.includes(":") ? line.split(/:(.*)/s, 2) : ["", line]));
  return Object.fromEntries(pairs.map((pair) => pair.map((part) => part.trim())));
}

function vendors(caller: CallerEnv): Provider[] {
  const organization = caller.OPENAI_ORG_ID || caller.OPENAI_ORGANIZATION;
  const project = caller.OPENAI_PROJECT_ID || caller.OPENAI_PROJECT;
  return [
    {
      name: "anthropic",
      baseUrl: caller.ANTHROPIC_BASE_URL || "https://api.anthropic.com",
      apis: ["messages"],
      ...keyIn(caller, { ANTHROPIC_API_KEY: "x-api-key", ANTHROPIC_AUTH_TOKEN: "authorization" }),
      headers: headerLines(caller.ANTHROPIC_CUSTOM_HEADERS),
      defaultModel: "claude-sonnet-4-6",
    },
    {
      name: "openai",
      baseUrl: caller.OPENAI_BASE_URL || "https://api.openai.com/v1",
      // Compatible servers nearly all speak Chat Completions; OpenAI's newer models work best on Responses.
      apis: caller.OPENAI_BASE_URL ? ["chat", "responses"] : ["responses", "chat"],
      keyVariable: "OPENAI_API_KEY",
      headers: {
        ...(organization && { "OpenAI-Organization": organization }),
        ...(project && { "OpenAI-Project": project }),
        ...headerLines(caller.OPENAI_CUSTOM_HEADERS),
      },
      defaultModel: "gpt-5.5",
    },
    {
      name: "google",
      baseUrl: caller.GOOGLE_GEMINI_BASE_URL || "https://generativelanguage.googleapis.com",
      apis: ["gemini"],
      ...keyIn(caller, { GEMINI_API_KEY: "x-goog-api-key", GOOGLE_API_KEY: "x-goog-api-key" }),
      defaultModel: "gemini-3.8-flash",
    },
  ];
}

function azure(caller: CallerEnv): Provider[] {
  const endpoint = caller.AZURE_OPENAI_ENDPOINT || caller.AZURE_OPENAI_BASE_URL;
  if (!endpoint) return [];
  const key = keyIn(caller, { AZURE_OPENAI_API_KEY: "api-key", AZURE_OPENAI_AD_TOKEN: "authorization" });
  const baseUrl = endpoint.replace(/(\/openai(\/v1)?)?\/*$/, "/openai/v1");
  const defaultModel = caller.AZURE_OPENAI_DEPLOYMENT || caller.AZURE_OPENAI_DEPLOYMENT_NAME;
  return [{ name: "azure", baseUrl, apis: ["responses", "chat"], ...key, defaultModel }];
}

/** The vendors, Azure and the router if they are set, and those in the config, whether or not their keys are set. */
export function knownProviders(caller: CallerEnv, config: Config): Provider[] {
  const usual = [...vendors(caller), ...azure(caller)];
  const baseUrl = caller.TANGLE_ROUTER_URL;
  if (baseUrl) usual.push({ name: ROUTER, baseUrl, apis: ["chat"], keyVariable: "TANGLE_API_KEY" });
  const configured = Object.entries(config.providers).map(
    ([name, { apiKeyEnv, ...rest }]): Provider => ({ name, keyVariable: apiKeyEnv, ...rest }),
  );
  const all = [...usual.filter(({ name }) => !Object.hasOwn(config.providers, name)), ...configured];
  return all.map((provider) => withKey(caller, provider));
}

export const modelSettings = ({ models }: Config, { name }: Provider, model = ""): ModelSettings | undefined =>
  [`${name}/${model}`, model].map((key) => (Object.hasOwn(models, key) ? models[key] : undefined)).find(Boolean);

const PRINTABLE = /^[\x20-\x7e]*$/;

/** Refuses settings that could only fail later, in a message that might quote the key. */
export function checkProvider({ name, baseUrl, key, keyVariable, headers = {} }: Provider): void {
  if (!/^https?:$/.test(URL.parse(baseUrl)?.protocol ?? "")) {
    throw new TangleError("USAGE", `The base URL of ${name} is not an http or https URL`, {
      nextStep: `Correct ${name.toUpperCase()}_BASE_URL.`,
    });
  }
  if (key && !PRINTABLE.test(key)) {
    throw new TangleError("PROVIDER_AUTH", `${keyVariable} holds characters that no key has`, {
      nextStep: "Copy the key again.",
    });
  }
  const bad = Object.entries(headers).findIndex(
    ([header, value]) => !/^[\w-]+$/.test(header) || !PRINTABLE.test(value),
  );
  if (bad < 0) return;
  throw new TangleError("USAGE", `Header ${bad + 1} of your own for ${name} is not valid`, {
    nextStep: "Write each as `Name: value` on a line of its own, in ASCII.",
  });
}

export function scrub({ key, headers = {} }: Provider, text: string): string {
  const secrets = [key ?? "", ...Object.values(headers).filter((value) => value.length >= 8)].filter(Boolean);
  return secrets.reduce((rest, secret) => rest.replaceAll(secret.replace(/^Bearer /, ""), "[key]"), text);
}
