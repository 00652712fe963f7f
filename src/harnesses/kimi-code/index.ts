import { posix } from "node:path";
import { addUsage, type Usage, usageOf } from "../../api/usage.ts";
import type { Fields } from "../../base/fields.ts";
import { AGENT_PACKAGES, type ModelApi, npmArguments } from "../../base/names.ts";
import { ACP_OPENING, acpReader } from "../acp.ts";
import { countOf, textOf, usageIn } from "../fields.ts";
import type { Configuration, GatewayAccess, Harness, TerminalLaunch, TurnReader, TurnSetup } from "../harness.ts";
import { asPlainTask, headless, toml, withExtras, withJson, withoutSlashCommand } from "../launch.ts";
import { type Grant, type LoginMethod, RENEWAL_MARGIN_MS, type Vendor } from "../login.ts";
import { sdkBaseUrl, traitsOf } from "../models.ts";
import { profile } from "./profile.ts";

const FIRST_REGION = "kimi.com";

/** A region is named by its domain. Any but the first keeps its tokens under a hash of its addresses. */
function regionOf(domain: string): { oauthHost: string; baseUrl: string; slot: string } {
  const addresses = { oauthHost: `https://auth.${domain}`, baseUrl: `https://api.${domain}/coding/v1` };
  const hash = Bun.CryptoHasher.hash("sha256", JSON.stringify(addresses), "hex").slice(0, 16);
  return { ...addresses, slot: domain === FIRST_REGION ? "kimi-code" : `kimi-code-env-${hash}` };
}

function take(document: Fields): Grant | undefined {
  if (!textOf(document.access_token)) return undefined;
  const marginMs = Math.max(RENEWAL_MARGIN_MS, (countOf(document.expires_in) * 1000) / 2);
  return { document, renewAt: countOf(document.expires_at) * 1000 - marginMs };
}

const vendorAt = (domain: string): Vendor => ({
  provider: "kimi",
  name: domain,
  hosts: [`api.${domain}`, `auth.${domain}`],
  defaultModel: "kimi-for-coding",
  file: `credentials/${regionOf(domain).slot}.json`,
  take,
});

const stepUsage = ({ usage }: Fields): Usage =>
  usageIn(usage, ["inputOther", "output", "inputCacheRead", "inputCacheCreation"]);

const login: LoginMethod = {
  args: ["login"],
  variable: "KIMI_CODE_HOME",
  usualFolder: ".kimi-code",
  sessionFolder: "kimi",
  vendors: [FIRST_REGION, "kimi.ai"].map(vendorAt),
  renewable: ["access_token", "refresh_token", "expires_at", "expires_in"],
  usageLog: {
    glob: "sessions/*/*/agents/*/wire.jsonl",
    marker: '"usage.record"',
    total: (lines) => lines.map(stepUsage).reduce(addUsage, usageOf()),
  },
};

const PROVIDER_TYPES: Record<ModelApi, string> = {
  messages: "anthropic",
  responses: "openai_responses",
  chat: "openai",
};

function gatewayVariables(gateway: GatewayAccess, model: string): Record<string, string> {
  const { contextTokens, outputTokens } = traitsOf(model);
  return {
    KIMI_MODEL_NAME: model,
    KIMI_MODEL_PROVIDER_TYPE: PROVIDER_TYPES[gateway.api],
    KIMI_MODEL_BASE_URL: sdkBaseUrl(gateway),
    KIMI_MODEL_API_KEY: gateway.key,
    KIMI_MODEL_MAX_CONTEXT_SIZE: String(contextTokens),
    KIMI_MODEL_MAX_COMPLETION_TOKENS: String(outputTokens),
  };
}

/** What `kimi login` would have written beside the tokens. */
function loginSettings(domain: string, model: string): object {
  const { oauthHost, baseUrl, slot } = regionOf(domain);
  const provider = "managed:kimi-code";
  const oauth = { storage: "file", key: `oauth/${slot}`, oauth_host: oauthHost };
  return {
    default_model: "subscription",
    providers: { [provider]: { type: "kimi", base_url: baseUrl, api_key: "", oauth } },
    models: { subscription: { provider, model, max_context_size: traitsOf("kimi").contextTokens } },
  };
}

function configure(turn: TurnSetup): Configuration {
  const { systemPrompt, model = "", gateway, login, sessionDir, extras } = turn;
  const kimiHome = `${sessionDir}/kimi`;
  const config = toml({ ...(login && loginSettings(login.name, model)), ...extras?.settings });
  return withExtras(turn, {
    args: [],
    env: {
      KIMI_CODE_HOME: kimiHome,
      ...(gateway && gatewayVariables(gateway, model)),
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

/**
 * A session never changes its first system prompt, so a later one is sent the way kimi-code sends its own directives.
 */
function directives({ systemPrompt, resume, extras }: TurnSetup): string[] {
  const system = [systemPrompt, extras?.reminder].filter(Boolean).join("\n\n");
  return resume && system ? [`<system-reminder>\n${system}\n</system-reminder>`] : [];
}

function reader(turn: TurnSetup): TurnReader {
  const { prompt, workspace, resume } = turn;
  return acpReader({ prompt: [withoutSlashCommand(prompt), ...directives(turn)], workspace, resume, mode: "auto" });
}

export const kimiCode: Harness = {
  id: "kimi-code",
  executable: "kimi",
  install: `npm install -g ${npmArguments([AGENT_PACKAGES["kimi-code"]])}`,
  apis: ["messages", "responses", "chat"],
  hasDefaultModel: false,
  login,
  // Its print mode takes the prompt only as an argument, which Linux caps at 128 KiB, so it is driven over ACP.
  launch: (turn) => ({ ...headless(configure(turn), ACP_OPENING, [], ["acp"]), keepStdinOpen: true }),
  profile,
  reader,
  terminal: {
    launch: launchInTerminal,
    ready: /context: /,
    conversation: { script: `ls -t ${HISTORIES}`, id: /\/([\w-]+)\/agents\/main\/wire\.jsonl/ },
  },
};
