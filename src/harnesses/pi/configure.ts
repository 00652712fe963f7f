import type { ModelApi } from "../../base/names.ts";
import type { Configuration, GatewayAccess, TurnSetup } from "../harness.ts";
import { KEY_VARIABLE, PROVIDER_NAME, sdkBaseUrl, traitsOf } from "../models.ts";

const API_NAMES: Record<ModelApi, string> = {
  messages: "anthropic-messages",
  responses: "openai-responses",
  chat: "openai-completions",
};

function gatewayProvider(gateway: GatewayAccess, model: string, apiKey: string, settings?: object): object {
  const { contextTokens, outputTokens, openAiReasoning } = traitsOf(model);
  return {
    baseUrl: sdkBaseUrl(gateway),
    api: API_NAMES[gateway.api],
    apiKey,
    // pi tells providers apart by their URL, which the gateway hides, and would send what only OpenAI accepts.
    ...(gateway.api === "chat" &&
      !openAiReasoning && { compat: { supportsStore: false, maxTokensField: "max_tokens" } }),
    models: [
      { id: model, reasoning: openAiReasoning, contextWindow: contextTokens, maxTokens: outputTokens, ...settings },
    ],
  };
}

/** The model and the system prompt, which pi and its forks take alike. `apiKey` is as `models.json` spells it. */
export function modelConfiguration(turn: TurnSetup, agentDir: string, apiKey: string): Omit<Configuration, "env"> {
  const { systemPrompt, model = "", gateway, login, sessionDir } = turn;
  const systemFile = `${sessionDir}/system-prompt.md`;
  const providers = gateway ? { [PROVIDER_NAME]: gatewayProvider(gateway, model, apiKey, turn.extras?.settings) } : {};
  return {
    args: [
      ...["--model", `${login?.name ?? PROVIDER_NAME}/${model}`],
      ...(systemPrompt ? ["--system-prompt", systemFile] : []),
    ],
    files: {
      [`${agentDir}/models.json`]: JSON.stringify({ providers }),
      ...(systemPrompt && { [systemFile]: systemPrompt }),
    },
  };
}

export function configure(turn: TurnSetup): Configuration {
  const { gateway, resume, sessionDir } = turn;
  const agentDir = `${sessionDir}/pi`;
  const { args, files } = modelConfiguration(turn, agentDir, `$${KEY_VARIABLE}`);
  return {
    // Trusting the project would install its pi packages into the workspace.
    args: ["--no-approve", ...args, ...(resume ? ["--session", resume] : [])],
    env: {
      ...(gateway && { [KEY_VARIABLE]: gateway.key }),
      PI_CODING_AGENT_DIR: agentDir,
      PI_OFFLINE: "1",
      PI_TELEMETRY: "0",
    },
    files,
  };
}
