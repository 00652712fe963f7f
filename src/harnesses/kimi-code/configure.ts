import type { ModelApi } from "../../base/names.ts";
import type { Configuration, GatewayAccess, TurnSetup } from "../harness.ts";
import { sdkBaseUrl, traitsOf } from "../models.ts";
import { toml } from "../toml.ts";
import { regionOf } from "./login.ts";

const PROVIDER_TYPES: Record<ModelApi, string> = {
  messages: "anthropic",
  responses: "openai_responses",
  chat: "openai",
};

function gatewayVariables(gateway: GatewayAccess, model: string): Record<string, string> {
  const { contextTokens, outputTokens } = traitsOf(model);
  return {
    KIMI_MODEL_NAME: model,
    KIMI_MODEL_PROVIDER_TYPE: PROVIDER_TYPES[gateway.api],
    KIMI_MODEL_BASE_URL: sdkBaseUrl(gateway),
    KIMI_MODEL_API_KEY: gateway.key,
    KIMI_MODEL_MAX_CONTEXT_SIZE: String(contextTokens),
    KIMI_MODEL_MAX_COMPLETION_TOKENS: String(outputTokens),
  };
}

/** What `kimi login` would have written beside the tokens. */
function loginSettings(domain: string, model: string): object {
  const { oauthHost, baseUrl, slot } = regionOf(domain);
  const provider = "managed:kimi-code";
  const oauth = { storage: "file", key: `oauth/${slot}`, oauth_host: oauthHost };
  return {
    default_model: "subscription",
    providers: { [provider]: { type: "kimi", base_url: baseUrl, api_key: "", oauth } },
    models: { subscription: { provider, model, max_context_size: traitsOf("kimi").contextTokens } },
  };
}

export function configure({ systemPrompt, model = "", gateway, login, sessionDir, extras }: TurnSetup): Configuration {
  const kimiHome = `${sessionDir}/kimi`;
  const config = toml({ ...(login && loginSettings(login.name, model)), ...extras?.settings });
  return {
    args: [],
    env: {
      KIMI_CODE_HOME: kimiHome,
      ...(gateway && gatewayVariables(gateway, model)),
      KIMI_DISABLE_TELEMETRY: "1",
      KIMI_CODE_NO_AUTO_UPDATE: "1",
      KIMI_CODE_MODEL_CATALOG_REFRESH_ON_START: "0",
    },
    files: {
      ...(config.trim() && { [`${kimiHome}/config.toml`]: config }),
      ...(systemPrompt && { [`${kimiHome}/SYSTEM.md`]: systemPrompt }),
    },
  };
}
