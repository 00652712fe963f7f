import { CHATGPT_HOSTS, COPILOT_HOSTS, type LoginMethod, OAUTH_ENTRY_TOKENS, oauthEntry } from "../login.ts";

export const login: LoginMethod = {
  args: ["auth", "login"],
  variable: "XDG_DATA_HOME",
  usualFolder: ".local/share",
  sessionFolder: "data",
  vendors: [
    { provider: "openai", name: "openai", hosts: CHATGPT_HOSTS, defaultModel: "gpt-5.5" },
    { provider: "github-copilot", name: "github-copilot", hosts: COPILOT_HOSTS },
  ].map((vendor) => oauthEntry({ ...vendor, file: "opencode/auth.json" }, 0)),
  renewable: OAUTH_ENTRY_TOKENS,
};
