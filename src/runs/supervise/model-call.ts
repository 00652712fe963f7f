// The supervisor's own model calls. They go through the gateway's relay, to be metered and capped like an agent's.
import type { SelectedModel } from "../../api/supervisor.ts";
import { type Cost, noCost } from "../../api/usage.ts";
import { TangleError } from "../../base/errors.ts";
import type { ModelApi } from "../../base/names.ts";
import type { ModelReply } from "../../channel/protocol.ts";
import { Allowance } from "../../engine/budget/allowance.ts";
import type { Context } from "../../engine/engine.ts";
import { ModelRelay } from "../../engine/gateway/model-relay.ts";
import type { ModelStream } from "../../engine/gateway/model-request.ts";
import {
  checkProvider,
  hasCredentials,
  knownProviders,
  type Provider,
  ROUTER,
} from "../../engine/gateway/providers.ts";
import { UsageRecorder } from "../../engine/usage.ts";
import type { Config } from "../../formats/config.ts";
import { readConfig } from "../../formats/config-file.ts";
import { traitsOf } from "../../harnesses/models.ts";
import type { Supervision } from "./supervision.ts";

const PATHS: Record<ModelApi, string> = {
  messages: "/v1/messages",
  chat: "/v1/chat/completions",
  responses: "/v1/responses",
};

function keyedProvider({ caller }: Context, config: Config, name: string): Provider & { api: ModelApi } {
  const provider = knownProviders(caller, config).find((one) => one.name === name);
  if (!provider || !hasCredentials(provider)) {
    throw new TangleError("CREDENTIALS_MISSING", `There is no key for ${name}`, {
      fix: provider && `export ${provider.keyVariable}=<key>`,
    });
  }
  checkProvider(provider);
  return { ...provider, api: provider.apis[0] as ModelApi };
}

/** The router if one is set, else the named provider. Null when that has no key, so that only a login can serve. */
export async function selectModel(context: Context, name: string, wanted?: string): Promise<SelectedModel | null> {
  const config = await readConfig(context.home);
  const providers = knownProviders(context.caller, config);
  const named = providers.find((one) => one.name === name);
  if (context.caller.TANGLE_ROUTER_URL) {
    const model = wanted ?? (named?.defaultModel && `${name}/${named.defaultModel}`);
    if (!model) throw new TangleError("MODEL_UNKNOWN", "The router needs a model", { nextStep: "Add --model." });
    return { provider: ROUTER, model, api: keyedProvider(context, config, ROUTER).api };
  }
  const model = wanted?.startsWith(`${name}/`) ? wanted.slice(name.length + 1) : (wanted ?? named?.defaultModel);
  if (!named || !model || !hasCredentials(named)) return null;
  return { provider: name, model, api: keyedProvider(context, config, name).api };
}

/** OpenAI's reasoning models refuse `max_tokens`. */
function withAcceptedCap(request: Record<string, unknown>): object {
  const { max_tokens, ...rest } = request;
  const isRenamed = max_tokens && traitsOf(String(request.model)).openAiReasoning;
  return isRenamed ? { ...rest, max_completion_tokens: max_tokens } : request;
}

/** One unstreamed request, in the provider's own API. */
export async function callModel(
  { context, id: budgetId }: Supervision,
  name: string,
  request: Record<string, unknown>,
): Promise<Cost & { body: unknown }> {
  const { caller, ledger, signal } = context;
  const config = await readConfig(context.home);
  const provider = keyedProvider(context, config, name);
  let cost = noCost();
  const recorder = new UsageRecorder(context, { agent: "supervisor", model: String(request.model) });
  let fatal: TangleError | undefined;
  const relay = new ModelRelay({
    ...{ provider, caller, config },
    allowance: new Allowance(ledger, budgetId),
    onCall: () => recorder.openCall(),
    onWarning() {},
    onSpend(spend) {
      cost = { usage: spend.usage, costUsd: spend.costUsd };
      recorder.closeCall(spend);
    },
    onFatal: (failure) => (fatal = failure),
  });
  const chunks: Uint8Array[] = [];
  let status = 0;
  const stream: ModelStream = {
    signal,
    close() {},
    collect: async () => Buffer.from(JSON.stringify(provider.api === "chat" ? withAcceptedCap(request) : request)),
    async send(reply) {
      status = (reply as ModelReply).status;
    },
    write: async (bytes) => void chunks.push(bytes),
  };
  const headers: Record<string, string> = provider.api === "messages" ? { "anthropic-version": "2023-06-01" } : {};
  try {
    await relay.serve({ op: "model", method: "POST", path: PATHS[provider.api], headers }, stream);
    // An answer that was paid for is returned, even if it used up the budget.
    if (status === 200) return { ...cost, body: JSON.parse(Buffer.concat(chunks).toString()) };
  } catch {
    signal.throwIfAborted();
  }
  throw fatal ?? relay.lastFailure ?? new TangleError("PROVIDER_UNAVAILABLE", `${name} gave no whole answer`);
}
