import type { ModelApi } from "../contract/names.ts";
import { usageOf } from "../contract/usage.ts";
import { failure, sessionEvents, textEvents } from "./events.ts";
import { contentText, countOf, type Fields, fieldsOf, textOf } from "./fields.ts";
import type { AgentEvent, Harness, Launch, TurnReader, TurnSetup } from "./harness.ts";
import { KEY_VARIABLE, PROVIDER_NAME, sdkBaseUrl, traitsOf } from "./models.ts";
import { withoutSlashCommand } from "./prompt.ts";

const API_NAMES: Record<ModelApi, string> = {
  messages: "anthropic-messages",
  responses: "openai-responses",
  chat: "openai-completions",
};

function launch({ prompt, systemPrompt, model = "", gateway, resume, sessionDir }: TurnSetup): Launch {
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
      "--print",
      ...["--mode", "json"],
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
    stdin: withoutSlashCommand(prompt),
  };
}

function usageEvent(counts: Fields): AgentEvent {
  const usage = usageOf({
    inputTokens: countOf(counts.input),
    outputTokens: countOf(counts.output),
    reasoningTokens: countOf(counts.reasoning),
    cacheReadInputTokens: countOf(counts.cacheRead),
    cacheCreationInputTokens: countOf(counts.cacheWrite),
  });
  return { type: "usage", usage };
}

/** pi exits 0 whatever happened; only its last message tells. */
function verdict(lastMessage: Fields | undefined): AgentEvent {
  if (!lastMessage) return failure("pi ended before the model answered");
  const { stopReason, errorMessage } = lastMessage;
  return stopReason === "error" || stopReason === "aborted" ? failure(errorMessage) : { type: "end" };
}

function reader(): TurnReader {
  let lastMessage: Fields | undefined;
  return {
    read(message) {
      const line = fieldsOf(message);
      switch (line.type) {
        case "session":
          return sessionEvents(line.id);
        case "message_update": {
          const update = fieldsOf(line.assistantMessageEvent);
          return update.type === "text_delta" ? textEvents(update.delta) : [];
        }
        case "message_end":
          if (fieldsOf(line.message).role !== "assistant") return [];
          lastMessage = fieldsOf(line.message);
          return [{ type: "message-end" }, usageEvent(fieldsOf(lastMessage.usage))];
        case "tool_execution_start":
          return [{ type: "tool-start", id: textOf(line.toolCallId), name: textOf(line.toolName), input: line.args }];
        case "tool_execution_end": {
          const output = contentText(fieldsOf(line.result).content);
          return [{ type: "tool-end", id: textOf(line.toolCallId), output, failed: line.isError === true }];
        }
        case "auto_retry_start":
          return [{ type: "warning", message: `Retrying a model call: ${textOf(line.errorMessage)}` }];
        // `agent_end` comes after every attempt; this comes once.
        case "agent_settled":
          return [verdict(lastMessage)];
        default:
          return [];
      }
    },
    // Older versions have no `agent_settled`.
    exited: (exitCode) => (exitCode === 0 && lastMessage ? [verdict(lastMessage)] : []),
  };
}

export const pi: Harness = {
  id: "pi",
  executable: "pi",
  install: "npm install -g @earendil-works/pi-coding-agent@1.10.0",
  apis: ["messages", "responses", "chat"],
  hasDefaultModel: false,
  launch,
  reader,
};
