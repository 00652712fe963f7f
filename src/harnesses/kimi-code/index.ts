import { posix } from "node:path";
import { AGENT_PACKAGES, type ModelApi } from "../../base/names.ts";
import { acpReader } from "../acp/client.ts";
import { countOf, textOf } from "../fields.ts";
import type { Configuration, GatewayAccess, Harness, TerminalLaunch, TurnSetup } from "../harness.ts";
import {
  asPlainTask,
  headless,
  npmInstall,
  SHARED_SKILLS,
  systemReminder,
  toml,
  withExtras,
  withJson,
  withoutSlashCommand,
} from "../launch.ts";
import type { LoginMethod, OutsideVendor } from "../login.ts";
import { sdkBaseUrl, traitsIn } from "../models.ts";
import { kimiAt } from "../subscriptions.ts";
import { profile } from "./profile.ts";

const FIRST_REGION = "kimi.com";

/** A region is named by its domain. Any but the first keeps its tokens under a hash of its addresses. */
function slotOf(domain: string): string {
  const addresses = { oauthHost: `https://auth.${domain}`, baseUrl: kimiAt(domain).baseUrl };
  const hash = Bun.SHA256.hash(JSON.stringify(addresses), "hex").slice(0, 16);
  return domain === FIRST_REGION ? "kimi-code" : `kimi-code-env-${hash}`;
}

const vendorAt = (domain: string): OutsideVendor => ({
  provider: "kimi",
  defaultModel: "kimi-for-coding",
  file: `credentials/${slotOf(domain)}.json`,
  backend: kimiAt(domain),
  read({ access_token, refresh_token, expires_at }) {
    const [access, refresh] = [access_token, refresh_token].map(textOf);
    return access ? { access, refresh, expiresAt: countOf(expires_at) * 1000 || undefined } : undefined;
  },
  renewed: ({ access, refresh, expiresAt }) => ({
    ...{ access_token: access, refresh_token: refresh },
    expires_at: expiresAt && Math.floor(expiresAt / 1000),
  }),
});

const login: LoginMethod = {
  args: ["login"],
  variable: "KIMI_CODE_HOME",
  usualFolder: ".kimi-code",
  vendors: [FIRST_REGION, "kimi.ai"].map(vendorAt),
};

const PROVIDER_TYPES: Partial<Record<ModelApi, string>> = {
  messages: "anthropic",
  responses: "openai_responses",
  chat: "openai",
};

function gatewayVariables(gateway: GatewayAccess, turn: TurnSetup): Record<string, string> {
  const { contextTokens, outputTokens } = traitsIn(turn);
  return {
    KIMI_MODEL_NAME: turn.model ?? "",
    KIMI_MODEL_PROVIDER_TYPE: gateway.subscription ? "kimi" : (PROVIDER_TYPES[gateway.api] as string),
    KIMI_MODEL_BASE_URL: sdkBaseUrl(gateway),
    KIMI_MODEL_API_KEY: gateway.key,
    KIMI_MODEL_MAX_CONTEXT_SIZE: String(contextTokens),
    KIMI_MODEL_MAX_COMPLETION_TOKENS: String(outputTokens),
  };
}

function configure(turn: TurnSetup): Configuration {
  const { systemPrompt, gateway, sessionDir, extras } = turn;
  const kimiHome = `${sessionDir}/kimi`;
  const config = toml({ ...extras?.settings });
  return withExtras(turn, {
    args: [],
    env: {
      KIMI_CODE_HOME: kimiHome,
      ...(gateway && gatewayVariables(gateway, turn)),
      KIMI_DISABLE_TELEMETRY: "1",
      KIMI_CODE_NO_AUTO_UPDATE: "1",
      KIMI_CODE_MODEL_CATALOG_REFRESH_ON_START: "0",
    },
    files: {
      ...(config.trim() && { [`${kimiHome}/config.toml`]: config }),
      ...(systemPrompt && { [`${kimiHome}/SYSTEM.md`]: systemPrompt }),
    },
  });
}

const HISTORIES = '"$KIMI_CODE_HOME"/sessions/*/*/agents/main/wire.jsonl';

/** A headless turn binds its session's shell and files to the ACP connection. Left so, the interface has neither. */
const REBIND = `for file in ${HISTORIES}; do
  binding=$(grep '^{"type":"runtime.set_binding"' "$file" | tail -n 1 | sed -n 's/"runtimeId":"acp:[^"]*"/"runtimeId":"local"/p')
  [ -z "$binding" ] || printf '%s\\n' "$binding" >> "$file"
done`;

/** It has no argument for a first prompt. */
function launchInTerminal(turn: TurnSetup): TerminalLaunch {
  const { workspace, resume, prompt } = turn;
  const configured = configure(turn);
  const key = `wd_${posix.basename(workspace)}_${Bun.SHA256.hash(workspace, "hex").slice(0, 12)}`;
  const trustFile = `${configured.env.KIMI_CODE_HOME}/workspace-trust/${key}`;
  return {
    ...withJson(configured, trustFile, { root: workspace, trustedAt: 1 }),
    args: ["--auto", ...configured.args, ...(resume ? ["--session", resume] : [])],
    paste: [asPlainTask(prompt), ...directives(turn)].join("\n\n"),
    prepare: resume && REBIND,
  };
}

/** A session never changes its first system prompt, so a later one is sent as kimi-code sends its own directives. */
const directives = ({ systemPrompt, resume, extras }: TurnSetup): string[] =>
  resume ? systemReminder(systemPrompt, extras?.reminder) : [];

const reader: Harness["reader"] = (turn, emit) => {
  const { workspace, resume } = turn;
  const prompt = [withoutSlashCommand(turn.prompt), ...directives(turn)].map(
    (text) => ({ type: "text", text }) as const,
  );
  // It says `end_turn` after a failed model call too, and streams its own notices as one text with the answer.
  return acpReader({ prompt, images: turn.images, workspace, resume, mode: "auto", replays: true }, emit);
};

export const kimiCode: Harness = {
  id: "kimi-code",
  executable: "kimi",
  install: npmInstall(AGENT_PACKAGES["kimi-code"]),
  apis: ["messages", "responses", "chat"],
  hasDefaultModel: false,
  login,
  takesImages: true,
  personal: [
    { folder: ".kimi-code", variable: login.variable, into: "kimi", names: /^(AGENTS\.md|skills)$/ },
    SHARED_SKILLS,
  ],
  // Its print mode takes the prompt only as an argument, which Linux caps at 128 KiB, so it is driven over ACP.
  launch: (turn) => ({ ...headless(configure(turn), "", [], ["acp"]), keepStdinOpen: true }),
  profile,
  reader,
  terminal: {
    launch: launchInTerminal,
    ready: /context: /,
    conversation: { script: `ls -t ${HISTORIES}`, id: /\/([\w-]+)\/agents\/main\/wire\.jsonl/ },
  },
};
