import { countOf, type Fields, fieldsOf, textOf } from "../fields.ts";
import { CLAUDE_HOSTS, type Grant, type LoginMethod, RENEWAL_MARGIN_MS } from "../login.ts";

/** The file also holds the user's logins to MCP servers, which stay behind. */
function take({ claudeAiOauth }: Fields): Grant | undefined {
  const { accessToken, expiresAt } = fieldsOf(claudeAiOauth);
  if (!textOf(accessToken)) return undefined;
  return { document: { claudeAiOauth }, renewAt: expiresAt ? countOf(expiresAt) - RENEWAL_MARGIN_MS : undefined };
}

export const login: LoginMethod = {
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
