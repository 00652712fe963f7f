import { command } from "../../cli/command.ts";
import { status } from "../../cli/progress.ts";
import { configureBackend } from "../../client/backend.ts";
import { connect } from "../../client/client.ts";
import { BOX, backendOf } from "../shared/flags.ts";

export default command({
  details: ["Sessions that have begun keep their model. `--json` prints the configuration that was sent."],
  args: { box: BOX },
  flags: { model: { type: "string", value: "model", description: "The model, bare or as provider/model" } },
  examples: ["tangle backend configure my-box --model anthropic/claude-haiku-4-5"],
  async run({ args, flags, ...context }) {
    const configuration = { model: backendOf(undefined, flags.model)?.model };
    await configureBackend(connect(context), args.box, configuration);
    if (flags.model) status.success(`New sessions in ${args.box} will use ${flags.model}`);
    else status.info("Nothing was changed. Choose a model with --model");
    return { data: configuration };
  },
});
