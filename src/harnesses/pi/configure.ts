import type { ModelApi } from "../../contract/names.ts";
import type { Configuration, TurnSetup } from "../harness.ts";
import { KEY_VARIABLE, PROVIDER_NAME, sdkBaseUrl, traitsOf } from "../models.ts";

const API_NAMES: Record<ModelApi, string> = {
  messages: "anthropic-messages",
  responses: "openai-responses",
  chat: "openai-completions",
};

export function configure({ systemPrompt, model = "", gateway, resume, sessionDir }: TurnSetup): Configuration {
  const agentDir = `${sessionDir}/pi`;
  const systemFile = `${sessionDir}/system-prompt.md`;
  const { contextTokens, outputTokens, openAiReasoning } = traitsOf(model);
  const provider = {
    baseUrl: sdkBaseUrl(gateway),
    api: API_NAMES[gateway.api],
    apiKey: `$${KEY_VARIABLE}`,
    // pi tells providers apart by their URL, which the gateway hides, and would send what only OpenAI accepts.
    ...(gateway.api === "chat" &&
      !openAiReasoning && { compat: { supportsStore: false, maxTokensField: "max_tokens" } }),
    models: [{ id: model, reasoning: openAiReasoning, contextWindow: contextTokens, maxTokens: outputTokens }],
  };
  return {
    args: [
      // Trusting the project would install its pi packages into the workspace.
      "--no-approve",
      ...["--model", `${PROVIDER_NAME}/${model}`],
      ...(resume ? ["--session", resume] : []),
      ...(systemPrompt ? ["--system-prompt", systemFile] : []),
    ],
    env: { [KEY_VARIABLE]: gateway.key, PI_CODING_AGENT_DIR: agentDir, PI_OFFLINE: "1", PI_TELEMETRY: "0" },
    files: {
      [`${agentDir}/models.json`]: JSON.stringify({ providers: { [PROVIDER_NAME]: provider } }),
      ...(systemPrompt && { [systemFile]: systemPrompt }),
    },
  };
}
