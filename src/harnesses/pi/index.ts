import { AGENT_PACKAGES, type ModelApi, npmArguments } from "../../base/names.ts";
import type { Configuration, GatewayAccess, Harness, TerminalLaunch, TurnSetup } from "../harness.ts";
import { headless, ID_IN_FILE_NAME, withExtras, withJson, withoutSlashCommand, withPrompt } from "../launch.ts";
import { CHATGPT, CLAUDE_HOSTS, COPILOT, type LoginMethod, oauthEntries, RENEWAL_MARGIN_MS } from "../login.ts";
import { KEY_VARIABLE, PROVIDER_NAME, sdkBaseUrl, traitsOf } from "../models.ts";
import { profile } from "./profile.ts";
import { reader } from "./reader.ts";

const login: LoginMethod = {
  args: [],
  hint: "Type /login, sign in with an account, then type /quit.",
  variable: "PI_CODING_AGENT_DIR",
  usualFolder: ".pi/agent",
  sessionFolder: "pi",
  ...oauthEntries("auth.json", RENEWAL_MARGIN_MS, [
    { ...CHATGPT, name: "openai-codex" },
    { provider: "openai", name: "openai", hosts: ["api.openai.com", "auth.openai.com"], defaultModel: "gpt-5.5" },
    { provider: "anthropic", name: "anthropic", hosts: CLAUDE_HOSTS, defaultModel: "claude-sonnet-4-6" },
    COPILOT,
    { provider: "kimi", name: "kimi-coding", hosts: ["api.kimi.com", "auth.kimi.com"] },
    { provider: "xai", name: "xai", hosts: ["api.x.ai", "auth.x.ai"] },
  ]),
};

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

function configure(turn: TurnSetup): Configuration {
  const { gateway, resume, sessionDir } = turn;
  const agentDir = `${sessionDir}/pi`;
  const { args, files } = modelConfiguration(turn, agentDir, `$${KEY_VARIABLE}`);
  return withExtras(turn, {
    // Trusting the project would install its pi packages into the workspace.
    args: ["--no-approve", ...args, ...(resume ? ["--session", resume] : [])],
    env: {
      ...(gateway && { [KEY_VARIABLE]: gateway.key }),
      PI_CODING_AGENT_DIR: agentDir,
      PI_OFFLINE: "1",
      PI_TELEMETRY: "0",
    },
    files,
  });
}

/** By default Ctrl-C would leave the turn running, and a second one would quit. */
const KEYBINDINGS = { "app.interrupt": ["escape", "ctrl+c"], "app.clear": [] };

function launchInTerminal(turn: TurnSetup): TerminalLaunch {
  const configured = configure(turn);
  return withPrompt(withJson(configured, `${configured.env.PI_CODING_AGENT_DIR}/keybindings.json`, KEYBINDINGS), turn);
}

export const pi: Harness = {
  id: "pi",
  executable: "pi",
  install: `npm install -g ${npmArguments([AGENT_PACKAGES.pi])}`,
  apis: ["messages", "responses", "chat"],
  hasDefaultModel: false,
  login,
  launch: (turn) => headless(configure(turn), withoutSlashCommand(turn.prompt), ["--print", "--mode", "json"]),
  profile,
  reader,
  terminal: {
    launch: launchInTerminal,
    ready: /%\/\d/,
    conversation: { script: 'ls -t "$PI_CODING_AGENT_DIR"/sessions/*/*.jsonl', id: ID_IN_FILE_NAME },
  },
};
