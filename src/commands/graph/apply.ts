import { command } from "../../cli/command.ts";
import { status } from "../../cli/progress.ts";
import { applyWarnings } from "../../graph/run/status.ts";
import { APPLY_FLAGS, bringChanges } from "../shared/changes.ts";
import { AT, changesOfRun, openRun, RUN } from "./shared/load.ts";

export default command({
  details: ["Works as `sandbox apply` does, on the files where the run ended or now stands."],
  args: { run: RUN },
  flags: { at: AT, ...APPLY_FLAGS },
  examples: [
    "tangle graph apply run_4f9a01c2d3e5",
    "tangle graph apply run_4f9a01c2d3e5 --at implement --branch draft",
  ],
  async run({ args, flags, ...context }) {
    const { client, report } = await openRun(context, args.run);
    const changes = await changesOfRun(client, report, flags.at);
    if (report.outcome === "winner" && changes.result !== report.changes?.result)
      status.warn("These are not the files that passed the graph's check");
    for (const warning of applyWarnings(report.status, report.verification)) status.warn(warning);
    return bringChanges(client, changes, flags);
  },
});
