import { batchSummary, resultDetails } from "../../cli/views/batch.ts";
import { getBatch } from "../../client/batches.ts";
import { clientCommand } from "../shared/command.ts";
import { checkOutputs, OUTPUT_FLAGS, writeOutputs } from "./shared/outputs.ts";
import { pickResult, REP, RESULT_ARGS } from "./shared/result.ts";

export default clientCommand({
  details: "A running batch is shown as far as it has got. With a task and a backend, shows that one result.",
  args: {
    batch: RESULT_ARGS.batch,
    task: { ...RESULT_ARGS.task, optional: true },
    backend: { ...RESULT_ARGS.backend, optional: true },
  },
  flags: { rep: REP, ...OUTPUT_FLAGS },
  examples: [
    "tangle batch show bat_5282e1c7fd97 --report report.html",
    "tangle batch show nightly --predictions predictions.jsonl --trajectories trajectories",
    "tangle batch show nightly fix-login a",
  ],
  async run({ args, flags, client, style }) {
    await checkOutputs(client, flags);
    const document = await getBatch(client, args.batch);
    await writeOutputs(client, document, flags);
    if (!args.task) return { data: document, text: batchSummary(document, true, style) };
    const result = pickResult(document, args.task, args.backend, flags.rep);
    return { data: result, text: resultDetails(document, result, style) };
  },
});
