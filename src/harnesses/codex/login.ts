import { addUsage, type Usage, usageOf } from "../../api/usage.ts";
import { type Fields, fieldsOf, textOf } from "../fields.ts";
import { CHATGPT_HOSTS, type Grant, jwtRenewAt, type LoginMethod, pick } from "../login.ts";
import { usageFrom } from "./reader.ts";

/** A ChatGPT login may have an API key beside it. */
function take(document: Fields): Grant | undefined {
  const { access_token } = fieldsOf(document.tokens);
  if (!textOf(access_token)) return undefined;
  return {
    document: { auth_mode: "chatgpt", ...pick(document, ["tokens", "last_refresh"]) },
    renewAt: jwtRenewAt(access_token),
  };
}

/** A call's count is logged again whenever the rate limits change, beside the same running total. */
function total(lines: Fields[]): Usage {
  const counts = lines.map(({ payload }) => fieldsOf(fieldsOf(payload).info));
  const calls = new Map(counts.map((info) => [JSON.stringify(info.total_token_usage), info.last_token_usage]));
  return [...calls.values()].map((call) => usageFrom(fieldsOf(call))).reduce(addUsage, usageOf());
}

export const login: LoginMethod = {
  args: ["login"],
  variable: "CODEX_HOME",
  usualFolder: ".codex",
  sessionFolder: "codex",
  vendors: [{ provider: "openai", name: "openai", hosts: CHATGPT_HOSTS, file: "auth.json", take }],
  renewable: ["id_token", "access_token", "refresh_token", "last_refresh"],
  usageLog: { glob: "sessions/*/*/*/*.jsonl", marker: '"token_count"', total },
};
