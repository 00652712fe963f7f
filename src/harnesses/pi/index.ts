import { AGENT_PACKAGES, type ModelApi } from "../../base/names.ts";
import type { Configuration, GatewayAccess, Harness, TerminalLaunch, TurnSetup } from "../harness.ts";
import {
  headless,
  ID_IN_FILE_NAME,
  imageArguments,
  npmInstall,
  SHARED_SKILLS,
  withExtras,
  withJson,
  withoutSlashCommand,
  withPrompt,
} from "../launch.ts";
import { copilotEntry, type LoginMethod, oauthEntry, RENEWAL_MARGIN_MS } from "../login.ts";
import { KEY_VARIABLE, type ModelTraits, PROVIDER_NAME, sdkBaseUrl, traitsIn } from "../models.ts";
import { CHATGPT, CLAUDE, kimiAt, OPENAI, XAI } from "../subscriptions.ts";
import { profile } from "./profile.ts";
import { reader } from "./reader.ts";

const file = "auth.json";

/** `sessionFolder` is the agent's own in a sandbox. */
export const loginIn = (sessionFolder: string): Omit<LoginMethod, "variable" | "usualFolder"> => ({
  args: [],
  hint: "Type /login, sign in with an account, then type /quit.",
  vendors: [
    { provider: "openai", defaultModel: "gpt-5.5", file, backend: CHATGPT, ...oauthEntry("openai-codex") },
    { provider: "openai", defaultModel: "gpt-5.5", file, backend: OPENAI, ...oauthEntry("openai") },
    { provider: "anthropic", defaultModel: "claude-sonnet-4-6", file, backend: CLAUDE, ...oauthEntry("anthropic") },
    copilotEntry(file, sessionFolder, RENEWAL_MARGIN_MS),
    { provider: "kimi", file, backend: kimiAt("kimi.com"), ...oauthEntry("kimi-coding") },
    { provider: "xai", file, backend: XAI, ...oauthEntry("xai") },
  ],
});

const API_NAMES: Record<ModelApi, string> = {
  messages: "anthropic-messages",
  responses: "openai-responses",
  chat: "openai-completions",
  gemini: "google-generative-ai",
};

/** pi tells providers apart by their URL, which the gateway hides. */
function compatibility({ api }: GatewayAccess, model: string, traits: ModelTraits): object {
  if (api === "messages") return { forceAdaptiveThinking: traits.adaptiveThinking };
  if (api !== "chat") return {};
  if (traits.openAiReasoning) return { promptCacheKeyMode: "enabled" };
  // Otherwise it would send what only OpenAI accepts.
  const plain = { supportsStore: false, supportsDeveloperRole: false, maxTokensField: "max_tokens" };
  return { ...plain, ...(/claude/i.test(model) && { cacheControlFormat: "anthropic" }) };
}

function gatewayProvider(gateway: GatewayAccess, turn: TurnSetup, apiKey: string): object {
  const { model: id = "", extras } = turn;
  const traits = traitsIn(turn);
  const { contextTokens: contextWindow, outputTokens: maxTokens, reasoning, images } = traits;
  return {
    baseUrl: gateway.api === "gemini" ? `${gateway.url}/v1beta` : sdkBaseUrl(gateway),
    api: API_NAMES[gateway.api],
    apiKey,
    compat: compatibility(gateway, id, traits),
    models: [
      { id, reasoning, input: images ? ["text", "image"] : ["text"], contextWindow, maxTokens, ...extras?.settings },
    ],
  };
}

/** The model and the system prompt, which pi and its forks take alike. `apiKey` is as `models.json` spells it. */
export function modelConfiguration(turn: TurnSetup, agentDir: string, apiKey: string): Omit<Configuration, "env"> {
  const { systemPrompt, model = "", gateway, login, sessionDir } = turn;
  const systemFile = `${sessionDir}/system-prompt.md`;
  const providers = gateway ? { [PROVIDER_NAME]: gatewayProvider(gateway, turn, apiKey) } : {};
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
  install: npmInstall(AGENT_PACKAGES.pi),
  apis: ["messages", "responses", "chat", "gemini"],
  hasDefaultModel: false,
  login: { ...loginIn("pi"), variable: "PI_CODING_AGENT_DIR", usualFolder: ".pi/agent" },
  takesImages: true,
  personal: [
    { folder: ".pi/agent", variable: "PI_CODING_AGENT_DIR", into: "pi", names: /\.md$|^(skills|prompts)$/ },
    SHARED_SKILLS,
  ],
  launch: (turn) =>
    headless(
      configure(turn),
      withoutSlashCommand(turn.prompt),
      ["--print", "--mode", "json"],
      imageArguments(turn, "@"),
    ),
  profile,
  reader,
  terminal: {
    launch: launchInTerminal,
    ready: /%\/\d/,
    conversation: { script: 'ls -t "$PI_CODING_AGENT_DIR"/sessions/*/*.jsonl', id: ID_IN_FILE_NAME },
  },
};
