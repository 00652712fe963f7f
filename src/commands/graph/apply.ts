import { command } from "../../cli/command.ts";
import { status } from "../../cli/progress.ts";
import { APPLY_FLAGS, bringChanges } from "../shared/changes.ts";
import { AT, changesOfRun, clientForRun, inspectRun, RUN } from "./shared/load.ts";

export default command({
  details: ["Works as `sandbox apply` does, on the files where the run ended or now stands."],
  args: { run: RUN },
  flags: { at: AT, ...APPLY_FLAGS },
  examples: [
    "tangle graph apply run_4f9a01c2d3e5",
    "tangle graph apply run_4f9a01c2d3e5 --at implement --branch draft",
  ],
  async run({ args, flags, ...context }) {
    const client = await clientForRun(context, args.run);
    const report = await inspectRun(client, args.run);
    const changes = await changesOfRun(client, report, flags.at);
    const { outcome, status: standing, changes: checked, verification } = report;
    const touched = verification?.protectedChanged ?? [];
    if (outcome !== "winner")
      status.warn(`These files have not passed the graph's check: the run's status is ${standing}`);
    else if (changes.result !== checked?.result) status.warn("These are not the files that passed the graph's check");
    if (touched.length > 0) status.warn(`The run changed protected files: ${touched.join(", ")}`);
    return bringChanges(client, changes, flags);
  },
});
