import { defu } from "defu";
import { AGENT_PACKAGES } from "../../base/names.ts";
import type { Configuration, GatewayAccess, Harness, Launch, TerminalLaunch, TurnSetup } from "../harness.ts";
import {
  headless,
  ID_IN_FILE_NAME,
  imageArguments,
  npmInstall,
  SHARED_SKILLS,
  toml,
  withExtras,
  withPrompt,
} from "../launch.ts";
import { CODEX_TOKENS, type LoginMethod } from "../login.ts";
import { KEY_VARIABLE, PROVIDER_NAME, sdkBaseUrl } from "../models.ts";
import { CHATGPT } from "../subscriptions.ts";
import { profile } from "./profile.ts";
import { reader } from "./reader.ts";

const login: LoginMethod = {
  args: ["login"],
  variable: "CODEX_HOME",
  usualFolder: ".codex",
  vendors: [{ provider: "openai", file: "auth.json", backend: CHATGPT, ...CODEX_TOKENS }],
};

function gatewaySettings(gateway: GatewayAccess): object {
  const provider = { name: PROVIDER_NAME, base_url: sdkBaseUrl(gateway), env_key: KEY_VARIABLE, wire_api: "responses" };
  return { model_provider: PROVIDER_NAME, model_providers: { [PROVIDER_NAME]: provider } };
}

function configure(turn: TurnSetup): Configuration {
  const { systemPrompt, model, gateway, sessionDir, extras } = turn;
  const codexHome = `${sessionDir}/codex`;
  const systemFile = `${sessionDir}/system-prompt.md`;
  const settings = {
    model_instructions_file: systemPrompt && systemFile,
    // A login shell would reset PATH, and so lose the toolchain.
    allow_login_shell: false,
    check_for_update_on_startup: false,
    analytics: { enabled: false },
    features: { plugins: false, daemon_auto_start: false, unbounded_connection_retries: false },
    model_context_window: turn.modelSettings?.contextTokens,
    ...(gateway && gatewaySettings(gateway)),
  };
  const config = toml(defu(extras?.settings, settings));
  return withExtras(turn, {
    args: model ? [`--model=${model}`] : [],
    env: { CODEX_HOME: codexHome, ...(gateway && { [KEY_VARIABLE]: gateway.key }) },
    files: { [`${codexHome}/config.toml`]: config, ...(systemPrompt && { [systemFile]: systemPrompt }) },
  });
}

const BYPASS_SANDBOX = "--dangerously-bypass-approvals-and-sandbox";
const resumeArgs = ({ resume }: TurnSetup): string[] => (resume ? ["resume", resume] : []);

function launch(turn: TurnSetup): Launch {
  const command = ["exec", "--json", "--skip-git-repo-check", BYPASS_SANDBOX];
  return headless(configure(turn), turn.prompt, command, [
    ...resumeArgs(turn),
    ...imageArguments(turn, "--image="),
    "--",
    "-",
  ]);
}

function launchInTerminal(turn: TurnSetup): TerminalLaunch {
  const answers = {
    projects: { [turn.workspace]: { trust_level: "trusted" } },
    // The offer to upgrade from an older model.
    notice: { model_migrations: { "gpt-5.5": "gpt-6-sol" } },
  };
  const extras = { ...turn.extras, settings: { ...answers, ...turn.extras?.settings } };
  const { args, ...rest } = configure({ ...turn, extras });
  return withPrompt({ ...rest, args: [...resumeArgs(turn), BYPASS_SANDBOX, ...args] }, turn);
}

export const codex: Harness = {
  id: "codex",
  executable: "codex",
  install: npmInstall(AGENT_PACKAGES.codex),
  apis: ["responses"],
  hasDefaultModel: true,
  login,
  takesImages: true,
  personal: [
    { folder: ".codex", variable: login.variable, into: "codex", names: /\.md$|^(skills|prompts)$/ },
    SHARED_SKILLS,
  ],
  launch,
  profile,
  reader,
  terminal: {
    launch: launchInTerminal,
    ready: /›/,
    conversation: {
      // A sub-agent's conversation lies beside the user's.
      script: `ls -t "$CODEX_HOME"/sessions/*/*/*/*.jsonl | while read -r file; do
      head -n 1 "$file" | grep -q '"source":{"subagent"' || echo "$file"
    done`,
      id: ID_IN_FILE_NAME,
    },
  },
};
