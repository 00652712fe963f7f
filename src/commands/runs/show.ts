import { clientCommand } from "../shared/command.ts";
import { RUN_ARGUMENT } from "../shared/run.ts";
import { shownRun } from "./shared/views.ts";

export default clientCommand({
  details: "`--json` prints the run with its `results`, and in `report` what the command that started it prints.",
  args: { run: RUN_ARGUMENT },
  examples: ["tangle runs show", "tangle runs show 4f9a --json"],
  run: ({ args, client }) => shownRun(client, args.run),
});
