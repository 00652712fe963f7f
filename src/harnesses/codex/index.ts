import { defu } from "defu";
import { AGENT_PACKAGES } from "../../base/names.ts";
import type {
  Configuration,
  GatewayAccess,
  Harness,
  HarnessTerminal,
  Launch,
  TerminalLaunch,
  TurnSetup,
} from "../harness.ts";
import { ID_IN_FILE_NAME, toml, withExtras, withPrompt } from "../launch.ts";
import { KEY_VARIABLE, PROVIDER_NAME, sdkBaseUrl } from "../models.ts";
import { login } from "./login.ts";
import { profile } from "./profile.ts";
import { reader } from "./reader.ts";

const gatewaySettings = (gateway: GatewayAccess): object => ({
  model_provider: PROVIDER_NAME,
  model_providers: {
    [PROVIDER_NAME]: {
      name: PROVIDER_NAME,
      base_url: sdkBaseUrl(gateway),
      env_key: KEY_VARIABLE,
      wire_api: "responses",
    },
  },
});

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
    ...(gateway ? gatewaySettings(gateway) : { cli_auth_credentials_store: "file" }),
  };
  const config = toml(defu(extras?.settings, settings));
  return withExtras(turn, {
    args: model ? [`--model=${model}`] : [],
    env: { CODEX_HOME: codexHome, ...(gateway && { [KEY_VARIABLE]: gateway.key }) },
    files: { [`${codexHome}/config.toml`]: config, ...(systemPrompt && { [systemFile]: systemPrompt }) },
  });
}

function launch(turn: TurnSetup): Launch {
  const { args, ...rest } = configure(turn);
  const headless = ["exec", "--json", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"];
  return {
    ...rest,
    args: [...headless, ...args, ...(turn.resume ? ["resume", turn.resume] : []), "-"],
    stdin: turn.prompt,
  };
}

function launchInTerminal(turn: TurnSetup): TerminalLaunch {
  const answers = {
    projects: { [turn.workspace]: { trust_level: "trusted" } },
    // The offer to upgrade from an older model.
    notice: { model_migrations: { "gpt-5.5": "gpt-6-sol" } },
  };
  const extras = { ...turn.extras, settings: { ...answers, ...turn.extras?.settings } };
  const { args, ...rest } = configure({ ...turn, extras });
  const command = turn.resume ? ["resume", turn.resume] : [];
  return withPrompt({ ...rest, args: [...command, "--dangerously-bypass-approvals-and-sandbox", ...args] }, turn);
}

const terminal: HarnessTerminal = {
  launch: launchInTerminal,
  ready: /›/,
  conversation: {
    // A sub-agent's conversation lies beside the user's.
    script: `ls -t "$CODEX_HOME"/sessions/*/*/*/*.jsonl | while read -r file; do
      head -n 1 "$file" | grep -q '"source":{"subagent"' || echo "$file"
    done`,
    id: ID_IN_FILE_NAME,
  },
};

export const codex: Harness = {
  id: "codex",
  executable: "codex",
  install: `npm install -g ${AGENT_PACKAGES.codex}`,
  apis: ["responses"],
  hasDefaultModel: true,
  login,
  launch,
  profile,
  reader,
  terminal,
};
