import { command } from "../../cli/command.ts";
import { createSpinner } from "../../cli/progress.ts";
import { connect } from "../../client/client.ts";
import { readLog } from "../../client/runs.ts";
import { chooseRun, RUN_ARGUMENT } from "../shared/run.ts";
import { stoppedRun } from "./shared/views.ts";

export default command({
  details: ["Exits as the command that started the run would have. A run that needs you ends the wait too."],
  args: { run: RUN_ARGUMENT },
  examples: ["tangle runs wait && tangle apply", "tangle runs wait nightly --json"],
  async run({ args, ...context }) {
    const client = connect(context);
    using spinner = createSpinner();
    const pastTheLog = { after: Number.MAX_SAFE_INTEGER, follow: true };
    const run = await readLog(client, await chooseRun(client, args.run), pastTheLog, {
      onStart: ({ id }) => spinner.show(`Waiting for run ${id}`),
    });
    return stoppedRun(client, run);
  },
});
