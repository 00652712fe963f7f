import { command } from "../../cli/command.ts";
import { DIFF_FLAGS, showChanges } from "../shared/changes.ts";
import { AT, changesOfRun, openRun, RUN } from "./shared/load.ts";

export default command({
  details: ["Works as `sandbox diff` does, on the files where the run ended or now stands."],
  args: { run: RUN },
  flags: { at: AT, ...DIFF_FLAGS },
  examples: ["tangle graph diff run_4f9a01c2d3e5", "tangle graph diff run_4f9a01c2d3e5 --at implement --stat"],
  async run({ args, flags: { at, stat }, ...context }) {
    const { client, report } = await openRun(context, args.run);
    const changes = await changesOfRun(client, report, at);
    return showChanges(client, changes, { stat, json: context.globals.json, signal: context.signal });
  },
});
