import type { ModelApi } from "../contract/names.ts";
import { ACP_OPENING, acpReader } from "./acp.ts";
import type { Harness, Launch, TurnReader, TurnSetup } from "./harness.ts";
import { sdkBaseUrl, traitsOf } from "./models.ts";
import { withoutSlashCommand } from "./prompt.ts";

const PROVIDER_TYPES: Record<ModelApi, string> = {
  messages: "anthropic",
  responses: "openai_responses",
  chat: "openai",
};

/** Its print mode takes the prompt only as an argument, which Linux caps at 128 KiB, so it is driven over ACP. */
function launch({ systemPrompt, model = "", gateway, sessionDir }: TurnSetup): Launch {
  const kimiHome = `${sessionDir}/kimi`;
  const { contextTokens, outputTokens } = traitsOf(model);
  return {
    args: ["acp"],
    env: {
      KIMI_CODE_HOME: kimiHome,
      KIMI_MODEL_NAME: model,
      KIMI_MODEL_PROVIDER_TYPE: PROVIDER_TYPES[gateway.api],
      KIMI_MODEL_BASE_URL: sdkBaseUrl(gateway),
      KIMI_MODEL_API_KEY: gateway.key,
      KIMI_MODEL_MAX_CONTEXT_SIZE: String(contextTokens),
      KIMI_MODEL_MAX_COMPLETION_TOKENS: String(outputTokens),
      KIMI_DISABLE_TELEMETRY: "1",
      KIMI_CODE_NO_AUTO_UPDATE: "1",
      KIMI_CODE_MODEL_CATALOG_REFRESH_ON_START: "0",
    },
    files: systemPrompt ? { [`${kimiHome}/SYSTEM.md`]: systemPrompt } : {},
    stdin: ACP_OPENING,
    keepStdinOpen: true,
  };
}

function reader({ prompt, systemPrompt, workspace, resume }: TurnSetup): TurnReader {
  // A session keeps its first system prompt for good. A later one goes the way of kimi-code's own directives.
  const directive = resume && systemPrompt ? [`<system-reminder>\n${systemPrompt}\n</system-reminder>`] : [];
  return acpReader({ prompt: [withoutSlashCommand(prompt), ...directive], workspace, resume, mode: "auto" });
}

export const kimiCode: Harness = {
  id: "kimi-code",
  executable: "kimi",
  install: "npm install -g @moonshot-ai/kimi-code@2.1.0",
  apis: ["messages", "responses", "chat"],
  hasDefaultModel: false,
  launch,
  reader,
};
