import { defu } from "defu";
import type { ModelApi } from "../../base/names.ts";
import type { Configuration, GatewayAccess, TurnSetup } from "../harness.ts";
import { KEY_VARIABLE, PROVIDER_NAME, traitsOf } from "../models.ts";

/** All three are bundled in opencode. */
const SDK_BY_API: Record<ModelApi, string> = {
  messages: "@ai-sdk/anthropic",
  responses: "@ai-sdk/openai",
  chat: "@ai-sdk/openai-compatible",
};

/**
 * opencode fetches its plugin package at start-up unless it seems to be installed. Putting npm offline would stop
 * that too, but the agent's shell would inherit the setting.
 */
export const pluginPackageMarkers = (configDir: string): Configuration["files"] => ({
  [`${configDir}/node_modules/.keep`]: "",
  [`${configDir}/package-lock.json`]: JSON.stringify({
    packages: { "": { dependencies: { "@opencode-ai/plugin": "*" } } },
  }),
});

function gatewayProvider({ api, url }: GatewayAccess, model: string): object {
  const { contextTokens, outputTokens, openAiReasoning } = traitsOf(model);
  return {
    npm: SDK_BY_API[api],
    options: { baseURL: `${url}/v1`, apiKey: `{env:${KEY_VARIABLE}}` },
    models: { [model]: { reasoning: openAiReasoning, limit: { context: contextTokens, output: outputTokens } } },
  };
}

export function configure({
  systemPrompt,
  model = "",
  gateway,
  login,
  resume,
  home,
  sessionDir,
  extras,
}: TurnSetup): Configuration {
  const systemFile = `${sessionDir}/system-prompt.md`;
  const catalogueFile = `${sessionDir}/opencode-models.json`;
  const provider = login?.name ?? PROVIDER_NAME;
  const config = {
    share: "disabled",
    snapshot: false,
    enabled_providers: [provider],
    ...(gateway && { provider: { [provider]: gatewayProvider(gateway, model) } }),
    ...(systemPrompt && { agent: { build: { prompt: `{file:${systemFile}}` } } }),
  };
  return {
    args: [
      "--auto",
      "--pure",
      "--agent=build",
      ...(model ? [`--model=${provider}/${model}`] : []),
      ...(resume ? [`--session=${resume}`] : []),
    ],
    env: {
      // A login needs the built-in plugins and catalogue, and a data folder that no other session shares.
      ...(gateway
        ? { [KEY_VARIABLE]: gateway.key, OPENCODE_MODELS_PATH: catalogueFile, OPENCODE_DISABLE_DEFAULT_PLUGINS: "1" }
        : { XDG_DATA_HOME: `${sessionDir}/data` }),
      OPENCODE_CONFIG_CONTENT: JSON.stringify(defu(extras?.settings, config)),
      OPENCODE_DB: `${sessionDir}/opencode.db`,
      OPENCODE_EXPERIMENTAL_DISABLE_FILEWATCHER: "1",
      OPENCODE_DISABLE_AUTOUPDATE: "1",
      OPENCODE_DISABLE_MODELS_FETCH: "1",
      OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
    },
    files: {
      // Loading the bundled catalogue, of providers that are all switched off, takes over a second.
      [catalogueFile]: "{}",
      ...pluginPackageMarkers(`${home}/.config/opencode`),
      ...(systemPrompt && { [systemFile]: systemPrompt }),
    },
  };
}
