import { fieldsOf } from "../../base/fields.ts";
import { AGENT_PACKAGES } from "../../base/names.ts";
import { countOf, textOf } from "../fields.ts";
import type { Cloud, Configuration, GatewayAccess, Harness, Launch, TerminalLaunch, TurnSetup } from "../harness.ts";
import {
  headless,
  ID_IN_FILE_NAME,
  npmInstall,
  withExtras,
  withJson,
  withoutSlashCommand,
  withPrompt,
} from "../launch.ts";
import type { LoginMethod, OutsideVendor } from "../login.ts";
import { traitsIn } from "../models.ts";
import { profileDir } from "../profile.ts";
import { CLAUDE } from "../subscriptions.ts";
import { profile } from "./profile.ts";
import { reader } from "./reader.ts";

const anthropic: OutsideVendor = {
  provider: "anthropic",
  file: ".credentials.json",
  backend: { ...CLAUDE, baseUrlVariable: "ANTHROPIC_BASE_URL" },
  read({ claudeAiOauth }) {
    const { accessToken, refreshToken, subscriptionType, expiresAt } = fieldsOf(claudeAiOauth);
    const [access, refresh, plan] = [accessToken, refreshToken, subscriptionType].map(textOf);
    return access ? { access, refresh, plan, expiresAt: countOf(expiresAt) || undefined } : undefined;
  },
  renewed: ({ access, refresh, expiresAt }) => ({
    claudeAiOauth: { accessToken: access, refreshToken: refresh, expiresAt },
  }),
};

const login: LoginMethod = {
  args: ["auth", "login"],
  variable: "CLAUDE_CONFIG_DIR",
  usualFolder: ".claude",
  vendors: [anthropic],
  token: { variable: "CLAUDE_CODE_OAUTH_TOKEN", source: "`claude setup-token`" },
  usesKeychain: true,
};

/** Sub-agents and side calls ask for Claude models by tier, which another vendor's endpoint does not have. */
function tierOverrides(model: string | undefined): Record<string, string> {
  if (!model || /claude|^(haiku|sonnet|opus|fable|arn:)/.test(model)) return {};
  return Object.fromEntries(
    ["HAIKU", "SONNET", "OPUS", "FABLE"].map((tier) => [`ANTHROPIC_DEFAULT_${tier}_MODEL`, model]),
  );
}

function cloudVariables(
  { url, key }: GatewayAccess,
  { name, region = "", project = "" }: Cloud,
): Record<string, string> {
  const own = {
    bedrock: { ANTHROPIC_BEDROCK_BASE_URL: url, AWS_BEARER_TOKEN_BEDROCK: key, AWS_REGION: region },
    vertex: {
      ...{ ANTHROPIC_VERTEX_BASE_URL: `${url}/v1`, ANTHROPIC_VERTEX_PROJECT_ID: project, CLOUD_ML_REGION: region },
      ...{ CLAUDE_CODE_SKIP_VERTEX_AUTH: "1", ANTHROPIC_AUTH_TOKEN: key },
    },
    foundry: { ANTHROPIC_FOUNDRY_BASE_URL: url, ANTHROPIC_FOUNDRY_API_KEY: key },
  };
  return { [`CLAUDE_CODE_USE_${name.toUpperCase()}`]: "1", ...own[name] };
}

function gatewayVariables(gateway: GatewayAccess | undefined): Record<string, string> {
  if (!gateway) return {};
  const { url, key, cloud, subscription } = gateway;
  if (cloud) return cloudVariables(gateway, cloud);
  if (!subscription) return { ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: key };
  // Its default model depends on the plan.
  const plan = subscription.plan && { CLAUDE_CODE_SUBSCRIPTION_TYPE: subscription.plan };
  return { ANTHROPIC_BASE_URL: url, CLAUDE_CODE_OAUTH_TOKEN: key, ...plan };
}

/** Those that the gateway lacks come first, as Mantle may be on beside Bedrock. */
const CLOUD_VARIABLES = ["MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD", "BEDROCK", "VERTEX", "FOUNDRY"].map(
  (cloud) => `CLAUDE_CODE_USE_${cloud}`,
);

/** Each would send the calls to another cloud, or with another credential. */
const OTHER_ROUTES = [
  ...CLOUD_VARIABLES,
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
      ...(turn.modelSettings && {
        CLAUDE_CODE_MAX_CONTEXT_TOKENS: `${traitsIn(turn).contextTokens}`,
        CLAUDE_CODE_MAX_OUTPUT_TOKENS: `${traitsIn(turn).outputTokens}`,
      }),
      ...turn.kept,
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

function launch(turn: TurnSetup): Launch {
  const [text, args] = [withoutSlashCommand(turn.prompt), [...PRINT_ARGS, SKIP_PERMISSIONS]];
  if (!turn.images?.length) return headless(configure(turn), text, args);
  const images = turn.images.map(({ mediaType, data }) => ({
    type: "image",
    source: { type: "base64", media_type: mediaType, data },
  }));
  const message = { role: "user", content: [...images, { type: "text", text }] };
  const line = `${JSON.stringify({ type: "user", message })}\n`;
  return headless(configure(turn), line, [...args, "--input-format=stream-json"]);
}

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
  install: npmInstall(AGENT_PACKAGES["claude-code"]),
  apis: ["messages"],
  hasDefaultModel: true,
  modelVariable: "ANTHROPIC_MODEL",
  keptVariables: /^(ANTHROPIC_(DEFAULT_[A-Z]+|SMALL_FAST)_MODEL|CLAUDE_CODE_(SUBAGENT_MODEL|MAX_OUTPUT_TOKENS))$/,
  cloudVariables: CLOUD_VARIABLES,
  login,
  takesImages: true,
  personal: [
    { folder: ".claude", variable: login.variable, into: "claude", names: /\.md$|^(rules|skills|commands|agents)$/ },
  ],
  launch,
  profile,
  reader,
  terminal: {
    launch: launchInTerminal,
    ready: /bypass permissions/,
    conversation: { script: 'ls -t "$CLAUDE_CONFIG_DIR"/projects/*/*.jsonl', id: ID_IN_FILE_NAME },
  },
};
