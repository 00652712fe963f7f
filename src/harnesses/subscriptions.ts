// Where each vendor serves its subscribers and renews their tokens, as in @earendil-works/pi-ai and openai/codex.
import { type Fields, fieldsOf } from "../base/fields.ts";
import { contentText, listOf, textOf } from "./fields.ts";
import { type Backend, claimsOf } from "./login.ts";

export const CLAUDE: Backend = {
  baseUrl: "https://api.anthropic.com",
  api: "messages",
  renewal: {
    url: "https://platform.claude.com/v1/oauth/token",
    isJson: true,
    fields: { client_id: "9d1c250a-e61b-44d9-88ed-5944d1962f5e" },
  },
};

/** It stores nothing, takes the system prompt only as `instructions`, and refuses several usual fields. */
function forChatGpt(request: Fields, keepsOutputCap: boolean): Fields {
  const { max_output_tokens, temperature, top_p, prompt_cache_retention, metadata, user, ...rest } = request;
  const [first, ...others] = listOf(request.input);
  const isSystem = /^(system|developer)$/.test(textOf(first?.role)) && (first?.type ?? "message") === "message";
  const hasOwn = request.instructions !== undefined || !isSystem;
  const system = hasOwn ? {} : { instructions: contentText(first?.content), input: others };
  return { ...rest, ...system, store: false, ...(keepsOutputCap && { max_output_tokens }) };
}

export const CHATGPT: Backend = {
  baseUrl: "https://chatgpt.com/backend-api/codex",
  api: "responses",
  renewal: { url: "https://auth.openai.com/oauth/token", fields: { client_id: "app_EMoamEEZ73f0CkXaXp7hrann" } },
  headers({ access, account }) {
    const id = account || textOf(fieldsOf(claimsOf(access)["https://api.openai.com/auth"]).chatgpt_account_id);
    return { ...(id && { "chatgpt-account-id": id }) };
  },
  adapt: forChatGpt,
  mayRefuseOutputCap: true,
};

/** A ChatGPT sign-in for the public API. Each has a client id of its own. */
export const OPENAI: Backend = {
  baseUrl: "https://api.openai.com/v1",
  api: "responses",
  renewal: {
    url: "https://auth.openai.com/api/accounts/oauth/token",
    fields: { resource: "https://api.openai.com/v1" },
  },
  adapt: forChatGpt,
  mayRefuseOutputCap: true,
};

export const kimiAt = (domain: string): Backend => ({
  baseUrl: `https://api.${domain}/coding/v1`,
  api: "chat",
  renewal: {
    url: `https://auth.${domain}/api/oauth/token`,
    fields: { client_id: "17e5f671-d194-4dfb-9706-5516cb48c098" },
  },
});

export const XAI: Backend = {
  baseUrl: "https://api.x.ai/v1",
  api: "responses",
  renewal: { url: "https://auth.x.ai/oauth2/token", fields: { client_id: "b1a00492-073a-47ea-816f-4c329264a828" } },
};
