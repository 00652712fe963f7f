// The agents that are driven over the Agent Client Protocol alone.
import type { HarnessId } from "../../base/names.ts";
import type { AgentConfig } from "../../formats/config.ts";
import type { Harness } from "../harness.ts";
import { npmInstall, SHARED_SKILLS } from "../launch.ts";
import { sdkBaseUrl, traitsIn } from "../models.ts";
import { mapValues } from "../profile.ts";
import { acpHarness, fromPairs, gatewayOf } from "./harness.ts";

const json = JSON.stringify;

export const gemini: Harness = acpHarness({
  id: "gemini",
  command: ["gemini", "--acp"],
  install: npmInstall("@google/gemini-cli@0.72.0"),
  apis: ["gemini"],
  mode: "yolo",
  system: { variable: "GEMINI_SYSTEM_MD" },
  modelVariable: "GEMINI_MODEL",
  personal: [{ folder: ".gemini", into: "gemini/.gemini", names: /\.md$|^(skills|commands|agents)$/ }],
  cloudVariables: ["GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA"],
  configure: (turn) => ({
    args: [`--model=${turn.model}`],
    env: {
      GOOGLE_GEMINI_BASE_URL: gatewayOf(turn).url,
      GEMINI_API_KEY: gatewayOf(turn).key,
      GEMINI_CLI_HOME: turn.folder,
      GEMINI_CLI_TRUST_WORKSPACE: "true",
      GEMINI_CLI_NO_RELAUNCH: "true",
      GEMINI_SANDBOX: "false",
    },
    files: {
      [`${turn.folder}/.gemini/settings.json`]: json({
        security: { auth: { selectedType: "gemini-api-key" } },
        privacy: { usageStatisticsEnabled: false },
        general: { enableAutoUpdate: false },
        context: { fileName: ["GEMINI.md", "AGENTS.md"] },
      }),
    },
  }),
});

export const copilot: Harness = acpHarness({
  id: "copilot",
  command: ["copilot", "--acp", "--allow-all"],
  install: npmInstall("@github/copilot@1.0.102"),
  apis: ["messages", "responses", "chat"],
  modelVariable: "COPILOT_MODEL",
  personal: [{ folder: ".copilot", into: "copilot", names: /\.md$|^(instructions|skills|agents)$/ }, SHARED_SKILLS],
  notice: /^(Warning|Info): \S+ \S+ \S+.*[.)]\s*$/s,
  serverFile: {
    path: "mcp-config.json",
    entry(server) {
      if ("url" in server) return { ...server, headers: fromPairs(server.headers), tools: ["*"] };
      if (!("command" in server)) return server;
      // It would expand a `$NAME` in an argument or a value itself.
      const name = server.env[0]?.name;
      const args = ["-c", `eval "$(printenv ${name})"`];
      return { type: "local", command: server.command, args, env: { [`${name}`]: `$${name}` }, tools: ["*"] };
    },
  },
  configure: (turn) => ({
    env: {
      COPILOT_PROVIDER_BASE_URL: sdkBaseUrl(gatewayOf(turn)),
      COPILOT_PROVIDER_TYPE: gatewayOf(turn).api === "messages" ? "anthropic" : "openai",
      COPILOT_PROVIDER_WIRE_API: gatewayOf(turn).api === "responses" ? "responses" : "completions",
      COPILOT_PROVIDER_API_KEY: gatewayOf(turn).key,
      COPILOT_PROVIDER_MAX_PROMPT_TOKENS: `${traitsIn(turn).contextTokens - traitsIn(turn).outputTokens}`,
      COPILOT_PROVIDER_MAX_OUTPUT_TOKENS: `${traitsIn(turn).outputTokens}`,
      COPILOT_MODEL: turn.model,
      COPILOT_OFFLINE: "true",
      COPILOT_HOME: turn.folder,
    },
  }),
});

export const qwen: Harness = acpHarness({
  id: "qwen",
  command: ["qwen", "--acp"],
  install: npmInstall("@qwen-code/qwen-code@0.24.4"),
  apis: ["chat", "messages"],
  mode: "yolo",
  system: { variable: "QWEN_SYSTEM_MD" },
  modelVariable: "OPENAI_MODEL",
  personal: [{ folder: ".qwen", into: "qwen", names: /\.md$|^(skills|commands|agents)$/ }],
  configure(turn) {
    const vendor = gatewayOf(turn).api === "chat" ? "OPENAI" : "ANTHROPIC";
    const { contextTokens: contextWindowSize, outputTokens } = traitsIn(turn);
    return {
      args: [`--auth-type=${vendor.toLowerCase()}`, `--model=${turn.model}`],
      env: {
        [`${vendor}_BASE_URL`]: sdkBaseUrl(gatewayOf(turn)),
        [`${vendor}_API_KEY`]: gatewayOf(turn).key,
        QWEN_HOME: turn.folder,
        QWEN_SANDBOX: "false",
        // Otherwise the turn starts before its MCP servers have.
        QWEN_CODE_LEGACY_MCP_BLOCKING: "1",
        QWEN_CODE_MAX_OUTPUT_TOKENS: `${outputTokens}`,
      },
      files: {
        [`${turn.folder}/settings.json`]: json({
          model: { generationConfig: { contextWindowSize } },
          memory: { enableManagedAutoMemory: false },
          privacy: { usageStatisticsEnabled: false },
          general: { enableAutoUpdate: false },
        }),
      },
    };
  },
});

export const cline: Harness = acpHarness({
  id: "cline",
  command: ["cline", "--acp"],
  install: npmInstall("cline@3.0.76"),
  // It offers to take them, and then leaves them out.
  takesImages: false,
  apis: ["chat", "messages"],
  serverFile: {
    path: "data/settings/cline_mcp_settings.json",
    entry(server) {
      if ("command" in server) return { transport: { ...server, type: "stdio", env: fromPairs(server.env) } };
      if (!("url" in server)) return server;
      const type = server.type === "http" ? "streamableHttp" : server.type;
      return { transport: { type, url: server.url, headers: fromPairs(server.headers) } };
    },
  },
  configure(turn) {
    const { url, key, api } = gatewayOf(turn);
    const provider = api === "chat" ? "openai-compatible" : "anthropic";
    const settings = { provider, apiKey: key, model: turn.model, baseUrl: `${url}/v1` };
    const entry = { settings, updatedAt: new Date(0).toISOString(), tokenSource: "manual" };
    return {
      env: {
        ...{ CLINE_DIR: turn.folder, CLINE_PROVIDER: provider, CLINE_MODEL: turn.model, CLINE_API_KEY: key },
        ...{ CLINE_NO_AUTO_UPDATE: "1", CLINE_TELEMETRY_DISABLED: "1", CLINE_SESSION_BACKEND_MODE: "local" },
      },
      files: {
        [`${turn.folder}/data/settings/providers.json`]: json({ version: 1, providers: { [provider]: entry } }),
      },
      // A model that its catalogue lacks would be replaced without a word.
      options: { model: turn.model },
    };
  },
});

const SDK_VARIABLES = {
  messages: ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"],
  chat: ["OPENAI_BASE_URL", "OPENAI_API_KEY"],
  responses: ["OPENAI_BASE_URL", "OPENAI_API_KEY"],
  gemini: ["GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"],
} as const;

/** One from the user's config. It gets its API's usual variables, and its own with `{url}` and the like filled in. */
export const configuredAgent = (id: HarnessId, { command, apis, mode, env, files }: AgentConfig): Harness =>
  acpHarness({
    ...{ id, apis, mode, command: [command[0] as string] },
    install: `command -v ${command[0]}`,
    configure(turn) {
      const gateway = gatewayOf(turn);
      const values: Record<string, string> = {
        url: gateway.url,
        key: gateway.key,
        model: turn.model,
        folder: turn.folder,
      };
      const fill = (text: string): string =>
        text.replace(/\{(url|key|model|folder)\}/g, (_, name) => values[name] ?? "");
      const [urlVariable, keyVariable] = SDK_VARIABLES[gateway.api];
      return {
        args: command.slice(1).map(fill),
        env: { [urlVariable]: sdkBaseUrl(gateway), [keyVariable]: gateway.key, ...mapValues(env, fill) },
        files: Object.fromEntries(Object.entries(files).map(([path, text]) => [`${turn.folder}/${path}`, fill(text)])),
      };
    },
  });
