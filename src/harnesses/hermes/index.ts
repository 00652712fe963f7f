import { type Fields, fieldsOf, pick } from "../../base/fields.ts";
import { type AcpAgent, acpHarness, configurationOf } from "../acp/harness.ts";
import { textOf } from "../fields.ts";
import type { Harness } from "../harness.ts";
import { withPrompt } from "../launch.ts";
import { CODEX_TOKENS, type InsideVendor, jwtExpiry, type OutsideVendor, RENEWAL_MARGIN_MS } from "../login.ts";
import { sdkBaseUrl, traitsIn } from "../models.ts";
import { CHATGPT } from "../subscriptions.ts";

const TOKEN_FIELDS = ["access_token", "refresh_token", "expires_at", "expires_in", "obtained_at", "last_refresh"];
/** Not `agent_key`, which is an API key, nor the file's pool of other credentials. */
const SHARED_FIELDS = [...TOKEN_FIELDS, "client_id", "scope", "token_type"];

const stateOf = ({ providers }: Fields, name: string): Fields => fieldsOf(fieldsOf(providers)[name]);

const chatGpt: OutsideVendor = {
  ...{ provider: "openai", defaultModel: "gpt-5.5", file: "auth.json", backend: CHATGPT },
  read: (document) => CODEX_TOKENS.read(stateOf(document, "openai-codex")),
  renewed: (tokens) => ({ providers: { "openai-codex": CODEX_TOKENS.renewed(tokens) } }),
};

const nous: InsideVendor = {
  ...{ provider: "nous", name: "nous", file: "auth.json", sessionFolder: "hermes" },
  hosts: ["*.nousresearch.com"],
  renewable: TOKEN_FIELDS,
  take(document) {
    const state = pick(stateOf(document, "nous"), SHARED_FIELDS);
    if (!textOf(state.access_token)) return undefined;
    const expiry = jwtExpiry(state.access_token);
    const shared = { ...pick(document, ["version"]), providers: { nous: state } };
    return { document: shared, renewAt: expiry && expiry - RENEWAL_MARGIN_MS };
  },
};

const agent: AcpAgent = {
  id: "hermes",
  command: ["hermes", "acp"],
  install: "uv tool install 'hermes-agent[acp,mcp]==0.19.0'",
  apis: ["chat", "responses"],
  mode: "dont_ask",
  // Its identity is the only part of the system prompt that can be replaced.
  system: { file: "SOUL.md" },
  login: {
    args: ["model"],
    hint: "Choose Nous Portal or OpenAI Codex, and sign in.",
    variable: "HERMES_HOME",
    usualFolder: ".hermes",
    vendors: [chatGpt, nous],
  },
  configure(turn) {
    const { gateway, login, model, folder } = turn;
    const { contextTokens, outputTokens } = traitsIn(turn);
    const provider = gateway && {
      ...{ provider: "custom", base_url: sdkBaseUrl(gateway), api_key: gateway.key },
      ...{ context_length: contextTokens, max_tokens: outputTokens },
      api_mode: gateway.api === "chat" ? "chat_completions" : "codex_responses",
    };
    const config = {
      model: { provider: login?.name, ...provider, default: model },
      auxiliary: { title_generation: { enabled: false } },
      security: { tirith_enabled: false, allow_lazy_installs: false },
    };
    // JSON is YAML too.
    return {
      env: { HERMES_HOME: folder, HERMES_YOLO_MODE: "1" },
      files: { [`${folder}/config.yaml`]: JSON.stringify(config) },
    };
  },
  terminal: {
    launch(turn) {
      const args = ["chat", "--yolo", "-m", turn.model ?? "", ...(turn.resume ? ["--resume", turn.resume] : [])];
      return withPrompt({ ...configurationOf(agent, turn), args }, turn, (text) => ["-q", text.replace(/^-/, " -")]);
    },
  },
};

export const hermes: Harness = acpHarness(agent);
