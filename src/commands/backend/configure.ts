import { flag } from "../../cli/flags.ts";
import { status } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import type { Client } from "../../client/client.ts";
import { selectBackend } from "../../client/prompt.ts";
import { getSandbox, locateRuntime } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX, backendOf } from "../shared/flags.ts";

/** A model's own name may hold a slash, as at OpenRouter, so a mistyped provider cannot be refused. */
async function warnOfUnknownPrefix(client: Client, box: string, model: string): Promise<void> {
  const { backend, runtime } = await getSandbox(client, box);
  const selected = await selectBackend(client, { backend, runtime });
  if (selected.model !== model) return;
  status.warn(`${model.split("/")[0]} is not a provider, so ${selected.provider} will be asked for the model ${model}`);
}

export default clientCommand({
  details: "Sessions that have begun keep their model. `--json` prints the configuration that was sent.",
  args: { box: BOX },
  flags: { model: flag.string("model", "The model, bare or as provider/model") },
  examples: ["tangle backend configure my-box --model anthropic/claude-haiku-4-5"],
  async run({ args, flags, client }) {
    const configuration = { model: backendOf(undefined, flags.model)?.model };
    const params = await locateRuntime(client, args.box);
    await call(client, "POST /v1/sandboxes/{id}/runtime/backend/configure", { params, body: configuration });
    // With no key yet, or on a host that cannot say, there is nothing to warn of.
    if (flags.model?.includes("/")) await warnOfUnknownPrefix(client, args.box, flags.model).catch(() => {});
    if (flags.model) status.success(`New sessions in ${args.box} will use ${flags.model}`);
    else status.info("Nothing was changed. Choose a model with --model");
    return { data: configuration };
  },
});
