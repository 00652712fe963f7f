import {
  CHATGPT_HOSTS,
  CLAUDE_HOSTS,
  COPILOT_HOSTS,
  type LoginMethod,
  OAUTH_ENTRY_TOKENS,
  oauthEntry,
  RENEWAL_MARGIN_MS,
} from "../login.ts";

export const login: LoginMethod = {
  args: [],
  hint: "Type /login, sign in with an account, then type /quit.",
  variable: "PI_CODING_AGENT_DIR",
  usualFolder: ".pi/agent",
  sessionFolder: "pi",
  vendors: [
    { provider: "openai", name: "openai-codex", hosts: CHATGPT_HOSTS, defaultModel: "gpt-5.5" },
    { provider: "openai", name: "openai", hosts: ["api.openai.com", "auth.openai.com"], defaultModel: "gpt-5.5" },
    { provider: "anthropic", name: "anthropic", hosts: CLAUDE_HOSTS, defaultModel: "claude-sonnet-4-6" },
    { provider: "github-copilot", name: "github-copilot", hosts: COPILOT_HOSTS },
    { provider: "kimi", name: "kimi-coding", hosts: ["api.kimi.com", "auth.kimi.com"] },
    { provider: "xai", name: "xai", hosts: ["api.x.ai", "auth.x.ai"] },
  ].map((vendor) => oauthEntry({ ...vendor, file: "auth.json" }, RENEWAL_MARGIN_MS)),
  renewable: OAUTH_ENTRY_TOKENS,
};
