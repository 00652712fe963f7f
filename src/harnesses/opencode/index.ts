import { defu } from "defu";
import { AGENT_PACKAGES, type ModelApi } from "../../base/names.ts";
import type {
  Configuration,
  GatewayAccess,
  Harness,
  HarnessTerminal,
  Launch,
  TerminalLaunch,
  TurnSetup,
} from "../harness.ts";
import { asPlainTask, withExtras, withJson, withPrompt } from "../launch.ts";
import { CHATGPT_HOSTS, COPILOT_HOSTS, type LoginMethod, OAUTH_ENTRY_TOKENS, oauthEntry } from "../login.ts";
import { KEY_VARIABLE, PROVIDER_NAME, traitsOf } from "../models.ts";
import { pluginPackageMarkers, profile } from "./profile.ts";
import { reader } from "./reader.ts";

const login: LoginMethod = {
  args: ["auth", "login"],
  variable: "XDG_DATA_HOME",
  usualFolder: ".local/share",
  sessionFolder: "data",
  vendors: [
    { provider: "openai", name: "openai", hosts: CHATGPT_HOSTS, defaultModel: "gpt-5.5" },
    { provider: "github-copilot", name: "github-copilot", hosts: COPILOT_HOSTS },
  ].map((vendor) => oauthEntry({ ...vendor, file: "opencode/auth.json" }, 0)),
  renewable: OAUTH_ENTRY_TOKENS,
};

/** All three are bundled in opencode. */
const SDK_BY_API: Record<ModelApi, string> = {
  messages: "@ai-sdk/anthropic",
  responses: "@ai-sdk/openai",
  chat: "@ai-sdk/openai-compatible",
};

function gatewayProvider({ api, url }: GatewayAccess, model: string): object {
  const { contextTokens, outputTokens, openAiReasoning } = traitsOf(model);
  return {
    npm: SDK_BY_API[api],
    options: { baseURL: `${url}/v1`, apiKey: `{env:${KEY_VARIABLE}}` },
    models: { [model]: { reasoning: openAiReasoning, limit: { context: contextTokens, output: outputTokens } } },
  };
}

function configure(turn: TurnSetup): Configuration {
  const { systemPrompt, model = "", gateway, login, resume, home, sessionDir, extras } = turn;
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
  return withExtras(turn, {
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
  });
}

function launch(turn: TurnSetup): Launch {
  const { args, ...rest } = configure(turn);
  // A title saves the model call that would make one up.
  const title = turn.resume ? [] : ["--title=tangle"];
  return { ...rest, args: ["run", "--format=json", ...args, ...title], stdin: turn.prompt };
}

/** By default Ctrl-C would quit it in the middle of a turn. */
const KEYBINDS = { app_exit: "ctrl+d,<leader>q", session_interrupt: "escape,ctrl+c" };

function launchInTerminal(turn: TurnSetup): TerminalLaunch {
  const { env, ...rest } = configure(turn);
  const file = `${turn.sessionDir}/opencode-tui.json`;
  const bound = withJson({ ...rest, env: { ...env, OPENCODE_TUI_CONFIG: file } }, file, { keybinds: KEYBINDS });
  // It submits `--prompt` only in a new conversation.
  if (turn.resume) return { ...bound, paste: asPlainTask(turn.prompt) };
  return withPrompt(bound, turn, (text) => [`--prompt=${text}`]);
}

const terminal: HarnessTerminal = {
  launch: launchInTerminal,
  ready: /Build.* · /,
  conversation: { script: "opencode session list --pure --max-count=1 --format=json", id: /"id": *"(ses_\w+)"/ },
};

export const opencode: Harness = {
  id: "opencode",
  executable: "opencode",
  install: `npm install -g ${AGENT_PACKAGES.opencode}`,
  apis: ["messages", "responses", "chat"],
  hasDefaultModel: false,
  login,
  launch,
  profile,
  reader,
  terminal,
};
