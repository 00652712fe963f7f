import { TangleError } from "../../base/errors.ts";
import { shellQuote } from "../../base/shell.ts";
import { command } from "../../cli/command.ts";
import { confirm } from "../../cli/confirm.ts";
import { status } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import { connect } from "../../client/client.ts";
import { RESULT_ARGS } from "./shared/result.ts";

export default command({
  details: [
    "Its results, diffs and transcripts go, and a running batch is cancelled first. Persistent sandboxes stay.",
  ],
  args: { batch: RESULT_ARGS.batch },
  flags: { force: { type: "boolean", short: "f", description: "Do not ask" } },
  examples: ["tangle batch delete bat_5282e1c7fd97 --force"],
  async run({ args: { batch }, flags, ...context }) {
    const unattended = {
      what: "Deleting a batch needs --force",
      fix: `tangle batch delete ${shellQuote(batch)} --force`,
    };
    if (!flags.force && !(await confirm(`Delete batch ${batch} and its diffs?`, unattended)))
      throw new TangleError("CANCELLED", "Nothing was deleted");
    const { batchId } = await call(connect(context), "DELETE /v1/batches/{id}", { params: { id: batch } });
    status.success(`Deleted batch ${batchId}`);
    return { data: { deleted: [batchId] } };
  },
});
