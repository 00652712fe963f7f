import { confirmDeletion } from "../../cli/ask.ts";
import { status } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import { preferOwnRun } from "../../client/runs.ts";
import { clientCommand } from "../shared/command.ts";
import { FORCE } from "../shared/flags.ts";
import { RESULT_ARGS } from "./shared/result.ts";

export default clientCommand({
  details: "Its results, diffs and transcripts go, and a running batch is cancelled first. Persistent sandboxes stay.",
  args: { batch: RESULT_ARGS.batch },
  flags: { force: FORCE },
  examples: ["tangle batch delete bat_5282e1c7fd97 --force"],
  async run({ args: { batch }, flags, client }) {
    if (!flags.force) await confirmDeletion(`Delete batch ${batch} and its diffs?`, ["batch", "delete", batch]);
    const { batchId } = await call(client, "DELETE /v1/batches/{id}", {
      params: { id: await preferOwnRun(client, batch) },
    });
    status.success(`Deleted batch ${batchId}`);
    return { data: { deleted: [batchId] } };
  },
});
