import { DIFF_FLAGS, showChanges } from "../shared/changes.ts";
import { clientCommand } from "../shared/command.ts";
import { changesOfResult, REP, RESULT_ARGS } from "./shared/result.ts";

export default clientCommand({
  details: "Works as `sandbox diff` does, on the diff that the batch kept.",
  args: RESULT_ARGS,
  flags: { rep: REP, ...DIFF_FLAGS },
  examples: ["tangle batch diff bat_5282e1c7fd97 fix-login a"],
  async run({ args, flags: { rep, stat }, client, globals, signal }) {
    const { changes } = await changesOfResult(client, args, rep);
    return showChanges(client, changes, { stat, json: globals.json, signal });
  },
});
