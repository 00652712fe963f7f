import { clientCommand } from "../shared/command.ts";
import { chooseResult, loadRun, RESULT_FLAG, RUN_ARGUMENT, receiptOfResult } from "../shared/run.ts";

export default clientCommand({
  details:
    "A receipt is JSON: the source's commit, the diff's hash, the check, the tests before and after, the agent, the model and the cost. `tangle verify <file>` repeats its check in any clone.",
  args: { run: RUN_ARGUMENT },
  flags: { result: RESULT_FLAG },
  examples: ["tangle runs receipt > receipt.json", "tangle runs receipt nightly --result fix-login/codex"],
  async run({ args, flags, client, globals }) {
    const run = await loadRun(client, args.run);
    const receipt = receiptOfResult(run, chooseResult(run, flags.result, "runs receipt", globals.json));
    return { data: receipt, text: JSON.stringify(receipt, null, 2) };
  },
});
