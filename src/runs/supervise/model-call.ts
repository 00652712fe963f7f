// The supervisor's own model calls. They go through the gateway's relay, to be metered and capped like an agent's.

import type { SelectedModel } from "../../api/supervisor.ts";
import { noCost } from "../../api/usage.ts";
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
import { DIALECTS } from "./dialects.ts";
import type { Supervision } from "./supervision.ts";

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

/** Records the model's next reply, from one unstreamed request in the provider's own API. */
export async function askModel(
  run: Supervision,
  { provider: name, model, api }: SelectedModel,
  system: string,
): Promise<void> {
  const { context, plan, steps } = run;
  const { path, headers = {}, request, reply } = DIALECTS[api];
  const { caller, ledger, signal } = context;
  const config = await readConfig(context.home);
  const provider = keyedProvider(context, config, name);
  let cost = noCost();
  const recorder = new UsageRecorder(context, { agent: "supervisor", model });
  let fatal: TangleError | undefined;
  const relay = new ModelRelay({
    ...{ provider, caller, config },
    allowance: new Allowance(ledger, run.id),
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
    signal.throwIfAborted();
  }
  // An answer that was paid for is recorded, even if it used up the budget.
  if (body !== undefined) return run.record({ type: "asked", cost, reply: reply(body) });
  throw fatal ?? relay.lastFailure ?? new TangleError("PROVIDER_UNAVAILABLE", `${name} gave no whole answer`);
}
