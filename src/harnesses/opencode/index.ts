import { defu } from "defu";
import { AGENT_PACKAGES, type ModelApi } from "../../base/names.ts";
import type { Configuration, GatewayAccess, Harness, TerminalLaunch, TurnSetup } from "../harness.ts";
import {
  asPlainTask,
  headless,
  imageArguments,
  npmInstall,
  SHARED_SKILLS,
  withExtras,
  withJson,
  withPrompt,
} from "../launch.ts";
import { copilotEntry, type LoginMethod, oauthEntry } from "../login.ts";
import { KEY_VARIABLE, PROVIDER_NAME, traitsIn } from "../models.ts";
import { CHATGPT } from "../subscriptions.ts";
import { modelEntry, pluginPackageMarkers, profile } from "./profile.ts";
import { reader } from "./reader.ts";

const LOGIN_FILE = "opencode/auth.json";

const login: LoginMethod = {
  args: ["auth", "login"],
  variable: "XDG_DATA_HOME",
  usualFolder: ".local/share",
  vendors: [
    { provider: "openai", defaultModel: "gpt-5.5", file: LOGIN_FILE, backend: CHATGPT, ...oauthEntry("openai") },
    copilotEntry(LOGIN_FILE, "data", 0),
  ],
};

/** All are bundled in opencode. */
const SDK_BY_API: Record<ModelApi, string> = {
  messages: "@ai-sdk/anthropic",
  responses: "@ai-sdk/openai",
  chat: "@ai-sdk/openai-compatible",
  gemini: "@ai-sdk/google",
};

const gatewayProvider = ({ api, url }: GatewayAccess, turn: TurnSetup): object => ({
  npm: SDK_BY_API[api],
  options: { baseURL: `${url}/${api === "gemini" ? "v1beta" : "v1"}`, apiKey: `{env:${KEY_VARIABLE}}` },
  models: { [turn.model ?? ""]: modelEntry(traitsIn(turn)) },
});

/** opencode adds its schema's address to each file of settings that lacks it, from its folder up. */
function schemaLines(folder: string): Record<string, string> {
  const paths = ["", "/.opencode"].flatMap((inner) =>
    ["json", "jsonc"].map((type) => `${folder}${inner}/opencode.${type}`),
  );
  const own = Object.fromEntries(paths.map((path) => [path, '"$schema": "https://opencode.ai/config.json"']));
  return folder ? { ...schemaLines(folder.replace(/\/[^/]*$/, "")), ...own } : {};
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
    ...(gateway && { provider: { [provider]: gatewayProvider(gateway, turn) } }),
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
    housekeeping: schemaLines(turn.workspace),
  });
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

export const opencode: Harness = {
  id: "opencode",
  executable: "opencode",
  install: npmInstall(AGENT_PACKAGES.opencode),
  apis: ["messages", "responses", "chat", "gemini"],
  hasDefaultModel: false,
  login,
  takesImages: true,
  personal: [
    { folder: ".config/opencode", names: /\.md$|^(skill|command|agent)s?$/ },
    { folder: ".claude", names: /^(CLAUDE\.md|skills)$/ },
    SHARED_SKILLS,
  ],
  // A title saves the model call that would make one up.
  launch: (turn) =>
    headless(
      configure(turn),
      turn.prompt,
      ["run", "--format=json"],
      [...(turn.resume ? [] : ["--title=tangle"]), ...imageArguments(turn, "--file=")],
    ),
  profile,
  reader,
  terminal: {
    launch: launchInTerminal,
    ready: /Build.* · /,
    conversation: { script: "opencode session list --pure --max-count=1 --format=json", id: /"id": *"(ses_\w+)"/ },
  },
};
