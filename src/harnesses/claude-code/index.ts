import { type Fields, fieldsOf } from "../../base/fields.ts";
import { AGENT_PACKAGES, npmArguments } from "../../base/names.ts";
import { countOf, textOf } from "../fields.ts";
import type { Configuration, Harness, TerminalLaunch, TurnSetup } from "../harness.ts";
import { headless, ID_IN_FILE_NAME, withExtras, withJson, withoutSlashCommand, withPrompt } from "../launch.ts";
import { CLAUDE_HOSTS, type Grant, type LoginMethod, RENEWAL_MARGIN_MS } from "../login.ts";
import { profileDir } from "../profile.ts";
import { profile } from "./profile.ts";
import { reader } from "./reader.ts";

/** The file also holds the user's logins to MCP servers, which stay behind. */
function take({ claudeAiOauth }: Fields): Grant | undefined {
  const { accessToken, expiresAt } = fieldsOf(claudeAiOauth);
  if (!textOf(accessToken)) return undefined;
  return { document: { claudeAiOauth }, renewAt: expiresAt ? countOf(expiresAt) - RENEWAL_MARGIN_MS : undefined };
}

const login: LoginMethod = {
  args: ["auth", "login"],
  variable: "CLAUDE_CONFIG_DIR",
  usualFolder: ".claude",
  sessionFolder: "claude",
  vendors: [{ provider: "anthropic", name: "anthropic", hosts: CLAUDE_HOSTS, file: ".credentials.json", take }],
  renewable: ["accessToken", "refreshToken", "expiresAt", "refreshTokenExpiresAt"],
  token: {
    variable: "CLAUDE_CODE_OAUTH_TOKEN",
    source: "`claude setup-token`",
    baseUrl: { variable: "ANTHROPIC_BASE_URL", usual: "https://api.anthropic.com" },
  },
  usesKeychain: true,
};

/** Sub-agents and side calls ask for Claude models by tier, which another vendor's endpoint does not have. */
function tierOverrides(model: string | undefined): Record<string, string> {
  if (!model || /claude|^(haiku|sonnet|opus)/.test(model)) return {};
  return Object.fromEntries(["HAIKU", "SONNET", "OPUS"].map((tier) => [`ANTHROPIC_DEFAULT_${tier}_MODEL`, model]));
}

function gatewayVariables(gateway: TurnSetup["gateway"]): Record<string, string> {
  if (!gateway) return {};
  const keyVariable = gateway.subscription ? "CLAUDE_CODE_OAUTH_TOKEN" : "ANTHROPIC_API_KEY";
  return { ANTHROPIC_BASE_URL: gateway.url, [keyVariable]: gateway.key };
}

/** Each would send the calls to another cloud, or with another credential. */
const OTHER_ROUTES = [
  ...["BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_AWS"].map((cloud) => `CLAUDE_CODE_USE_${cloud}`),
  ...["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_UNIX_SOCKET"],
];

/** These outrank a project's settings, which are written for a person's machine. Its own sandbox cannot start in ours. */
function overridingSettings({ gateway, proxies, extras }: TurnSetup): object {
  const unset = Object.fromEntries((gateway ? OTHER_ROUTES : []).map((name) => [name, ""]));
  return {
    sandbox: { enabled: false },
    ...(gateway && { apiKeyHelper: "" }),
    env: { ...unset, ...proxies, ...gatewayVariables(gateway) },
    ...extras?.settings,
  };
}

function configure(turn: TurnSetup): Configuration {
  const { systemPrompt, model, gateway, resume, sessionDir } = turn;
  const systemFile = `${sessionDir}/system-prompt.md`;
  // The hook runner keeps the agent from editing what is in this folder.
  const settingsFile = `${profileDir(turn)}/settings.json`;
  return withExtras(turn, {
    args: [
      `--settings=${settingsFile}`,
      // Otherwise a resumed session keeps the system prompt of its first turn.
      "--system-prompt-snapshot=off",
      ...(model ? [`--model=${model}`] : []),
      ...(resume ? [`--resume=${resume}`] : []),
      ...(systemPrompt ? [`--system-prompt-file=${systemFile}`] : []),
    ],
    env: {
      ...gatewayVariables(gateway),
      CLAUDE_CONFIG_DIR: `${sessionDir}/claude`,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      DISABLE_AUTOUPDATER: "1",
      // Without it, root may not skip permissions.
      IS_SANDBOX: "1",
      ...tierOverrides(model),
    },
    files: {
      [settingsFile]: JSON.stringify(overridingSettings(turn)),
      ...(systemPrompt && { [systemFile]: systemPrompt }),
    },
  });
}

const PRINT_ARGS = ["--print", "--output-format=stream-json", "--verbose", "--include-partial-messages"];
const SKIP_PERMISSIONS = "--dangerously-skip-permissions";
/** It remembers an approved key by this many of its last characters. */
const KEY_SUFFIX_LENGTH = 20;

function launchInTerminal(turn: TurnSetup): TerminalLaunch {
  const { args, env, files } = configure(turn);
  const unattended = { env, files, args: [SKIP_PERMISSIONS, ...args] };
  const onboarded = withJson(unattended, `${env.CLAUDE_CONFIG_DIR}/.claude.json`, {
    hasCompletedOnboarding: true,
    customApiKeyResponses: { approved: turn.gateway ? [turn.gateway.key.slice(-KEY_SUFFIX_LENGTH)] : [] },
    projects: { [turn.workspace]: { hasTrustDialogAccepted: true, hasClaudeMdExternalIncludesWarningShown: true } },
  });
  const settings = { skipDangerousModePermissionPrompt: true };
  return withPrompt(withJson(onboarded, `${env.CLAUDE_CONFIG_DIR}/settings.json`, settings), turn);
}

export const claudeCode: Harness = {
  id: "claude-code",
  executable: "claude",
  install: `npm install -g ${npmArguments([AGENT_PACKAGES["claude-code"]])}`,
  apis: ["messages"],
  hasDefaultModel: true,
  login,
  launch: (turn) => headless(configure(turn), withoutSlashCommand(turn.prompt), [...PRINT_ARGS, SKIP_PERMISSIONS]),
  profile,
  reader,
  terminal: {
    launch: launchInTerminal,
    ready: /bypass permissions/,
    conversation: { script: 'ls -t "$CLAUDE_CONFIG_DIR"/projects/*/*.jsonl', id: ID_IN_FILE_NAME },
  },
};
