import type { ModelApi } from "../../contract/names.ts";
import type { Configuration, GatewayAccess, TurnSetup } from "../harness.ts";
import { sdkBaseUrl, traitsOf } from "../models.ts";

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

export function configure({ systemPrompt, model = "", gateway, sessionDir }: TurnSetup): Configuration {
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
    files: systemPrompt ? { [`${kimiHome}/SYSTEM.md`]: systemPrompt } : {},
  };
}
