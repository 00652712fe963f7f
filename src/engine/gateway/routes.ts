// The only routes that get the real key, so that a sandbox cannot reach the provider's files, batches or account.
import type { ModelApi } from "../../base/names.ts";
import type { Provider } from "./providers.ts";

export interface ModelRoute {
  api: ModelApi;
  url: URL;
  /** Where the path names it, and not the request. */
  model?: string;
  /** It only counts tokens. */
  isFree: boolean;
  takesOutputCap: boolean;
}

const MODEL = String.raw`(?<model>\w(?:[\w.:@-]|%3A|%2F|%40)*?)`;
const USUAL: [ModelApi, RegExp][] = [
  ["messages", /^\/v1\/messages(?<free>\/count_tokens)?$/],
  ["chat", /^\/v1\/chat\/completions$/],
  ["responses", /^\/v1\/responses(\/compact)?$/],
  ["gemini", new RegExp(`^/v1(beta)?/models/${MODEL}:(streamGenerateContent|generateContent|(?<free>countTokens))$`)],
];
const BEDROCK = new RegExp(`^/model/${MODEL}/(invoke|invoke-with-response-stream|(?<free>count-tokens))$`);
const VERTEX = new RegExp(
  `^/v1/projects/(?<project>[\\w.:-]+)/locations/[\\w-]+/publishers/anthropic/models/((?<free>count-tokens)|${MODEL}):(streamR|r)awPredict$`,
);

/** A base URL for Messages or Gemini leaves the version out and one for OpenAI has it, but users write both. */
export function upstreamUrl({ baseUrl, cloud }: Provider, api: ModelApi, path: string): URL {
  const url = new URL(baseUrl);
  const base = url.pathname.replace(/\/+$/, "");
  const isVersioned = api === "messages" || api === "gemini" ? /\/v1(beta)?$/.test(base) : base !== "";
  url.pathname = base + (isVersioned || cloud?.name === "vertex" ? path.replace(/^\/v1(beta)?/, "") : path);
  return url;
}

export function routeOf(provider: Provider, { pathname, searchParams }: URL): ModelRoute | undefined {
  const { cloud, apis } = provider;
  const own = cloud && { bedrock: BEDROCK, vertex: VERTEX, foundry: undefined }[cloud.name];
  const routes: typeof USUAL = own ? [["messages", own]] : USUAL.filter(([api]) => apis.includes(api));
  for (const [api, pattern] of routes) {
    const match = pattern.exec(pathname);
    const { model, free, project } = match?.groups ?? {};
    if (!match || project !== cloud?.project || model?.includes("..")) continue;
    const url = upstreamUrl(provider, api, pathname);
    // Gemini also takes a key here.
    searchParams.delete("key");
    url.search ||= searchParams.toString();
    const takesOutputCap = !pathname.endsWith("/compact");
    return { api, url, model: model && decodeURIComponent(model), isFree: Boolean(free), takesOutputCap };
  }
  return undefined;
}
