import type { ModelApi } from "../contract/names.ts";
import { usageOf } from "../contract/usage.ts";
import { failure, sessionEvents, wholeMessageEvents } from "./events.ts";
import { countOf, type Fields, fieldsOf, textOf } from "./fields.ts";
import type { AgentEvent, Harness, Launch, TurnReader, TurnSetup } from "./harness.ts";
import { KEY_VARIABLE, PROVIDER_NAME, traitsOf } from "./models.ts";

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
const pluginPackageMarkers = (configDir: string): Launch["files"] => ({
  [`${configDir}/node_modules/.keep`]: "",
  [`${configDir}/package-lock.json`]: JSON.stringify({
    packages: { "": { dependencies: { "@opencode-ai/plugin": "*" } } },
  }),
});

function launch({ prompt, systemPrompt, model = "", gateway, resume, home, sessionDir }: TurnSetup): Launch {
  const systemFile = `${sessionDir}/system-prompt.md`;
  const catalogueFile = `${sessionDir}/opencode-models.json`;
  const { contextTokens, outputTokens, openAiReasoning } = traitsOf(model);
  const config = {
    share: "disabled",
    snapshot: false,
    enabled_providers: [PROVIDER_NAME],
    provider: {
      [PROVIDER_NAME]: {
        npm: SDK_BY_API[gateway.api],
        options: { baseURL: `${gateway.url}/v1`, apiKey: `{env:${KEY_VARIABLE}}` },
        models: { [model]: { reasoning: openAiReasoning, limit: { context: contextTokens, output: outputTokens } } },
      },
    },
    ...(systemPrompt && { agent: { build: { prompt: `{file:${systemFile}}` } } }),
  };
  return {
    args: [
      "run",
      "--format=json",
      "--auto",
      "--pure",
      "--agent=build",
      `--model=${PROVIDER_NAME}/${model}`,
      // A title saves the model call that would make one up.
      resume ? `--session=${resume}` : "--title=tangle",
    ],
    env: {
      [KEY_VARIABLE]: gateway.key,
      OPENCODE_CONFIG_CONTENT: JSON.stringify(config),
      OPENCODE_DB: `${sessionDir}/opencode.db`,
      OPENCODE_MODELS_PATH: catalogueFile,
      OPENCODE_EXPERIMENTAL_DISABLE_FILEWATCHER: "1",
      OPENCODE_DISABLE_AUTOUPDATE: "1",
      OPENCODE_DISABLE_MODELS_FETCH: "1",
      OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
      OPENCODE_DISABLE_DEFAULT_PLUGINS: "1",
    },
    files: {
      // Loading the bundled catalogue, of providers that are all switched off, takes over a second.
      [catalogueFile]: "{}",
      ...pluginPackageMarkers(`${home}/.config/opencode`),
      ...(systemPrompt && { [systemFile]: systemPrompt }),
    },
    stdin: prompt,
  };
}

/** A tool is reported once, when it is over. */
function toolEvents(part: Fields): AgentEvent[] {
  const id = textOf(part.callID);
  const state = fieldsOf(part.state);
  const failed = state.status === "error" || countOf(fieldsOf(state.metadata).exit) !== 0;
  return [
    { type: "tool-start", id, name: textOf(part.tool), input: state.input },
    { type: "tool-end", id, output: textOf(state.output) || textOf(state.error), failed },
  ];
}

/** The output count leaves out reasoning. */
function usageEvent(tokens: Fields): AgentEvent {
  const cache = fieldsOf(tokens.cache);
  const usage = usageOf({
    inputTokens: countOf(tokens.input),
    outputTokens: countOf(tokens.output) + countOf(tokens.reasoning),
    reasoningTokens: countOf(tokens.reasoning),
    cacheReadInputTokens: countOf(cache.read),
    cacheCreationInputTokens: countOf(cache.write),
  });
  return { type: "usage", usage };
}

/** There is no closing message, and an error may be recovered from, so the verdict waits for the exit. */
function reader(): TurnReader {
  let sessionSeen = false;
  let lastError: string | undefined;
  let stepFinished = false;

  function lineEvents(line: Fields): AgentEvent[] {
    const part = fieldsOf(line.part);
    switch (line.type) {
      case "step_start":
        stepFinished = false;
        return [];
      case "text":
        return wholeMessageEvents(part.text);
      case "tool_use":
        return toolEvents(part);
      case "step_finish": {
        const recovered: AgentEvent[] = lastError ? [{ type: "warning", message: lastError }] : [];
        lastError = undefined;
        stepFinished = true;
        return [...recovered, usageEvent(fieldsOf(part.tokens))];
      }
      case "error": {
        const { name, data } = fieldsOf(line.error);
        lastError = textOf(fieldsOf(data).message) || textOf(name);
        return [];
      }
      default:
        return [];
    }
  }

  return {
    read(message) {
      const line = fieldsOf(message);
      const session = sessionSeen ? [] : sessionEvents(line.sessionID);
      sessionSeen ||= session.length > 0;
      return [...session, ...lineEvents(line)];
    },
    exited(exitCode) {
      if (lastError !== undefined) return [failure(lastError)];
      return exitCode === 0 && stepFinished ? [{ type: "end" }] : [];
    },
  };
}

export const opencode: Harness = {
  id: "opencode",
  executable: "opencode",
  install: "npm install -g opencode-ai@1.19.5",
  apis: ["messages", "responses", "chat"],
  hasDefaultModel: false,
  launch,
  reader,
};
