// The supervisor's own model calls. They go through the gateway's relay, to be metered and capped like an agent's.

import type { SelectedModel } from "../../api/supervisor.ts";
import { noCost, sumCosts } from "../../api/usage.ts";
import { TangleError } from "../../base/errors.ts";
import type { ModelReply } from "../../channel/protocol.ts";
import { Allowance } from "../../engine/budget/allowance.ts";
import type { Context } from "../../engine/engine.ts";
import { chosenCloud } from "../../engine/gateway/clouds.ts";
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
import { HARNESSES } from "../../harnesses/registry.ts";
import { DIALECTS, type Dialect } from "./dialects.ts";
import type { Supervision } from "./supervision.ts";

/** How long a failing provider is waited for, unless the run's time ends first. */
const PATIENCE_MS = 30 * 60_000;

function keyedProvider({ caller }: Context, config: Config, name: string): Provider {
  const provider = knownProviders(caller, config).find((one) => one.name === name);
  if (!provider || !hasCredentials(provider)) {
    throw new TangleError("CREDENTIALS_MISSING", `There is no key for ${name}`, {
      fix: provider && `export ${provider.keyVariable}=<key>`,
    });
  }
  checkProvider(provider);
  return provider;
}

function selectionOn({ name, apis }: Provider, model: string): SelectedModel | null {
  const better = traitsOf(model).needsResponses && apis.find((api) => api === "responses");
  const api = better || apis.find((one) => one in DIALECTS);
  return api ? { provider: name, model, api } : null;
}

/** The router if one is set, else the named provider. Null when that has no key, so that only a login can serve. */
export async function selectModel(context: Context, name: string, wanted?: string): Promise<SelectedModel | null> {
  const config = await readConfig(context.home);
  const providers = knownProviders(context.caller, config);
  const named = providers.find((one) => one.name === name);
  if (context.caller.TANGLE_ROUTER_URL) {
    const model = wanted ?? (named?.defaultModel && `${name}/${named.defaultModel}`);
    if (!model) throw new TangleError("MODEL_UNKNOWN", "The router needs a model", { nextStep: "Add --model." });
    return selectionOn(keyedProvider(context, config, ROUTER), model);
  }
  const model = wanted?.startsWith(`${name}/`) ? wanted.slice(name.length + 1) : (wanted ?? named?.defaultModel);
  const isForCloud = name === "anthropic" && chosenCloud(HARNESSES["claude-code"], context.caller);
  if (!named || !model || !hasCredentials(named) || isForCloud) return null;
  return selectionOn(keyedProvider(context, config, name), model);
}

/** Records the model's next reply, from one unstreamed request in the provider's own API. */
export async function askModel(
  run: Supervision,
  { provider: name, model, api }: SelectedModel,
  system: string,
): Promise<void> {
  const { context, plan, steps } = run;
  const { path, headers = {}, request, reply } = DIALECTS[api] as Dialect;
  const { caller, ledger, signal } = context;
  const config = await readConfig(context.home);
  const provider = keyedProvider(context, config, name);
  let cost = noCost();
  const recorder = new UsageRecorder(context, { agent: "supervisor", model });
  let fatal: TangleError | undefined;
  using allowance = new Allowance(ledger, run.id);
  const relay = new ModelRelay({
    ...{ provider, caller, config, allowance, home: context.home },
    deadline: Date.now() + PATIENCE_MS,
    onCall: () => recorder.openCall(),
    onWarning() {},
    onSpend(spend) {
      cost = sumCosts(cost, spend);
      recorder.closeCall(spend);
    },
    onFatal: (failure) => (fatal = failure),
  });
  const chunks: Uint8Array[] = [];
  let status = 0;
  const stream: ModelStream = {
    signal,
    close() {},
    collect: async () => Buffer.from(JSON.stringify({ model, ...request(system, plan.task, steps, model) })),
    async send(head) {
      status = (head as ModelReply).status;
    },
    write: async (bytes) => void chunks.push(bytes),
  };
  let body: unknown;
  try {
    await relay.serve({ op: "model", method: "POST", path, headers }, stream);
    if (status === 200) body = JSON.parse(Buffer.concat(chunks).toString());
  } catch {
    // The relay keeps what went wrong.
  }
  // An answer that was paid for is recorded, even if it used up the budget.
  if (body !== undefined) return run.record({ type: "asked", cost, reply: reply(body) });
  if (cost.usage.totalTokens > 0) run.record({ type: "asked", cost });
  signal.throwIfAborted();
  throw fatal ?? relay.lastFailure ?? new TangleError("PROVIDER_UNAVAILABLE", `${name} gave no whole answer`);
}
