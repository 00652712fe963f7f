import { type Fields, fieldsOf, textOf } from "../fields.ts";
import { CHATGPT_HOSTS, type Grant, jwtRenewAt, type LoginMethod, pick, type Vendor } from "../login.ts";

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

export const login: LoginMethod = {
  args: ["model"],
  hint: "Choose Nous Portal or OpenAI Codex, and sign in.",
  variable: "HERMES_HOME",
  usualFolder: ".hermes",
  sessionFolder: "hermes",
  vendors: [
    entry({ provider: "openai", name: "openai-codex", hosts: CHATGPT_HOSTS, defaultModel: "gpt-5.5" }),
    entry({ provider: "nous", name: "nous", hosts: ["*.nousresearch.com"] }),
  ],
  renewable: TOKEN_FIELDS,
};
