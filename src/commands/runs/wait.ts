import { noteRun } from "../../cli/output.ts";
import { createSpinner } from "../../cli/progress.ts";
import { readLog } from "../../client/runs.ts";
import { clientCommand } from "../shared/command.ts";
import { chooseRun, RUN_ARGUMENT } from "../shared/run.ts";
import { stoppedRun } from "./shared/views.ts";

export default clientCommand({
  details: "Exits as the command that started the run would have. A run that needs you ends the wait too.",
  args: { run: RUN_ARGUMENT },
  examples: ["tangle runs wait && tangle apply", "tangle runs wait nightly --json"],
  async run({ args, client }) {
    using spinner = createSpinner();
    const pastTheLog = { after: Number.MAX_SAFE_INTEGER, follow: true };
    const run = await readLog(client, await chooseRun(client, args.run), pastTheLog, {
      onStart: (run) => {
        noteRun(run);
        spinner.show(`Waiting for run ${run.id}; Ctrl-C leaves it going`);
      },
    });
    return stoppedRun(client, run);
  },
});
