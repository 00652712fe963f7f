import { TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import type { ModelApi } from "../../base/names.ts";
import type { Config } from "../../formats/config.ts";

export interface Provider {
  name: string;
  baseUrl: string;
  /** Best first. */
  apis: readonly ModelApi[];
  /** The variable that the key comes from; none for a provider that needs no key. */
  keyVariable?: string;
  key?: string;
  /** Send the key as a bearer token even to the Messages API. */
  bearer?: boolean;
  defaultModel?: string;
}

export const ROUTER = "router";

export const hasCredentials = (provider: Provider): boolean => !provider.keyVariable || Boolean(provider.key);

/** The two usual providers, the router if one is set, and those in the config, whether or not their keys are set. */
export function knownProviders(caller: CallerEnv, config: Config): Provider[] {
  const bearer = !caller.ANTHROPIC_API_KEY && Boolean(caller.ANTHROPIC_AUTH_TOKEN);
  const usual: Provider[] = [
    {
      name: "anthropic",
      baseUrl: caller.ANTHROPIC_BASE_URL || "https://api.anthropic.com",
      apis: ["messages"],
      keyVariable: bearer ? "ANTHROPIC_AUTH_TOKEN" : "ANTHROPIC_API_KEY",
      bearer,
      defaultModel: "claude-sonnet-4-6",
    },
    {
      name: "openai",
      baseUrl: caller.OPENAI_BASE_URL || "https://api.openai.com/v1",
      // Compatible servers nearly all speak Chat Completions; OpenAI's newer models work best on Responses.
      apis: caller.OPENAI_BASE_URL ? ["chat", "responses"] : ["responses", "chat"],
      keyVariable: "OPENAI_API_KEY",
      defaultModel: "gpt-5.5",
    },
  ];
  const baseUrl = caller.TANGLE_ROUTER_URL;
  if (baseUrl) usual.push({ name: ROUTER, baseUrl, apis: ["chat"], keyVariable: "TANGLE_API_KEY" });
  const configured = Object.entries(config.providers).map(
    ([name, { apiKeyEnv, ...rest }]): Provider => ({ name, keyVariable: apiKeyEnv, ...rest }),
  );
  return [...usual.filter(({ name }) => !Object.hasOwn(config.providers, name)), ...configured].map((provider) => ({
    ...provider,
    key: provider.keyVariable && caller[provider.keyVariable]?.trim(),
  }));
}

/** Refuses settings that could only fail later, in a message that might quote the key. */
export function checkProvider({ name, baseUrl, key, keyVariable }: Provider): void {
  if (!/^https?:$/.test(URL.parse(baseUrl)?.protocol ?? "")) {
    throw new TangleError("USAGE", `The base URL of ${name} is not an http or https URL`, {
      nextStep: `Correct ${name.toUpperCase()}_BASE_URL.`,
    });
  }
  if (key && !/^[\x20-\x7e]+$/.test(key)) {
    throw new TangleError("PROVIDER_AUTH", `${keyVariable} holds characters that no key has`, {
      nextStep: "Copy the key again.",
    });
  }
}

/** `path` starts with `/v1`. A Messages base URL leaves that out and an OpenAI one has it, but users write both. */
export function upstreamUrl({ baseUrl }: Provider, api: ModelApi, path: string): URL {
  const url = new URL(baseUrl);
  const base = url.pathname.replace(/\/+$/, "");
  const hasVersion = api === "messages" ? base.endsWith("/v1") : base !== "";
  url.pathname = base + (hasVersion ? path.slice("/v1".length) : path);
  return url;
}
