import { type Fields, fieldsOf, pick } from "../../base/fields.ts";
import { textOf } from "../fields.ts";
import type { Configuration, Harness, TurnSetup } from "../harness.ts";
import { headless, withPrompt } from "../launch.ts";
import { CHATGPT, type Grant, jwtRenewAt, type LoginMethod, type Vendor } from "../login.ts";
import { sdkBaseUrl, traitsOf } from "../models.ts";
import { reader } from "./reader.ts";

const TOKEN_FIELDS = ["access_token", "refresh_token", "expires_at", "expires_in", "obtained_at", "last_refresh"];
/** Not `agent_key`, which is an API key, nor the file's pool of other credentials. */
const SHARED_FIELDS = [...TOKEN_FIELDS, "tokens", "auth_mode", "client_id", "scope", "token_type"];

function entry(vendor: Omit<Vendor, "file" | "take">): Vendor {
  const take = (document: Fields): Grant | undefined => {
    const state = pick(fieldsOf(fieldsOf(document.providers)[vendor.name]), SHARED_FIELDS);
    const token = textOf(fieldsOf(state.tokens ?? state).access_token);
    if (!token) return undefined;
    const shared = { ...pick(document, ["version"]), providers: { [vendor.name]: state } };
    return { document: shared, renewAt: jwtRenewAt(token) };
  };
  return { ...vendor, file: "auth.json", take };
}

const login: LoginMethod = {
  args: ["model"],
  hint: "Choose Nous Portal or OpenAI Codex, and sign in.",
  variable: "HERMES_HOME",
  usualFolder: ".hermes",
  sessionFolder: "hermes",
  vendors: [
    entry({ ...CHATGPT, name: "openai-codex" }),
    entry({ provider: "nous", name: "nous", hosts: ["*.nousresearch.com"] }),
  ],
  renewable: TOKEN_FIELDS,
};

function configure({ systemPrompt, model = "", gateway, login, resume, sessionDir }: TurnSetup): Configuration {
  const hermesHome = `${sessionDir}/hermes`;
  const provider = gateway
    ? {
        provider: "custom",
        base_url: sdkBaseUrl(gateway),
        api_key: gateway.key,
        context_length: traitsOf(model).contextTokens,
      }
    : { provider: login?.name };
  return {
    args: ["--yolo", "-m", model, ...(resume ? ["--resume", resume] : [])],
    env: { HERMES_HOME: hermesHome },
    files: {
      // JSON is YAML too.
      [`${hermesHome}/config.yaml`]: JSON.stringify({ model: { ...provider, default: model } }),
      // Its identity is the only part of the system prompt that can be replaced.
      ...(systemPrompt && { [`${hermesHome}/SOUL.md`]: systemPrompt }),
    },
  };
}

export const hermes: Harness = {
  id: "hermes",
  executable: "hermes",
  install: "curl -fsSL https://hermes-agent.nousresearch.com/install.sh | bash",
  apis: ["chat"],
  hasDefaultModel: false,
  login,
  launch: (turn) => headless(configure(turn), turn.prompt, ["chat", "--query-file", "-", "--format", "stream-json"]),
  reader,
  // Tried only on a stand-in, not on the real program.
  terminal: {
    launch: (turn) => {
      const { args, ...rest } = configure(turn);
      return withPrompt({ ...rest, args: ["chat", ...args] }, turn, (text) => ["-q", text.replace(/^-/, " -")]);
    },
  },
};
