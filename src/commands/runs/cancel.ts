import { status } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import { clientCommand } from "../shared/command.ts";
import { chooseRun, RUN_ARGUMENT } from "../shared/run.ts";

export default clientCommand({
  details: "Its work so far is kept, and `tangle runs resume` goes on with it.",
  args: { run: RUN_ARGUMENT },
  examples: ["tangle runs cancel", "tangle runs cancel 4f9a"],
  async run({ args, client }) {
    const params = { id: await chooseRun(client, args.run) };
    const run = await call(client, "POST /v1/runs/{id}/cancel", { params });
    if (run.status === "cancelled") status.success(`Cancelled run ${run.id}`);
    else status.info(`Run ${run.id} had already ${run.status}`);
    return { data: { ...run, runId: run.id } };
  },
});
