import type { ModelApi } from "../../contract/names.ts";
import type { Configuration, GatewayAccess, TurnSetup } from "../harness.ts";
import { sdkBaseUrl, traitsOf } from "../models.ts";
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
function loginSettings(domain: string, model: string): string {
  const { oauthHost, baseUrl, slot } = regionOf(domain);
  return `default_model = "subscription"
[providers."managed:kimi-code"]
type = "kimi"
base_url = "${baseUrl}"
api_key = ""
oauth = { storage = "file", key = "oauth/${slot}", oauth_host = "${oauthHost}" }
[models.subscription]
provider = "managed:kimi-code"
model = ${JSON.stringify(model)}
max_context_size = ${traitsOf("kimi").contextTokens}
`;
}

export function configure({ systemPrompt, model = "", gateway, login, sessionDir }: TurnSetup): Configuration {
  const kimiHome = `${sessionDir}/kimi`;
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
      ...(login && { [`${kimiHome}/config.toml`]: loginSettings(login.name, model) }),
      ...(systemPrompt && { [`${kimiHome}/SYSTEM.md`]: systemPrompt }),
    },
  };
}
