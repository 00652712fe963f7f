import { command } from "../../cli/command.ts";
import { connect } from "../../client/client.ts";
import { RUN_ARGUMENT } from "../shared/run.ts";
import { shownRun } from "./shared/views.ts";

export default command({
  details: ["`--json` prints the run with its `results`, and in `report` what the command that started it prints."],
  args: { run: RUN_ARGUMENT },
  examples: ["tangle runs show", "tangle runs show 4f9a --json"],
  run: ({ args, ...context }) => shownRun(connect(context), args.run),
});
