import { filesToReview } from "../../api/proof.ts";
import { status } from "../../cli/progress.ts";
import { APPLY_FLAGS, bringChanges } from "../shared/changes.ts";
import { clientCommand } from "../shared/command.ts";
import { changesOfResult, REP, RESULT_ARGS } from "./shared/result.ts";

export default clientCommand({
  details: "Works as `sandbox apply` does, on the diff that the batch kept.",
  args: RESULT_ARGS,
  flags: { rep: REP, ...APPLY_FLAGS },
  examples: [
    "tangle batch apply bat_5282e1c7fd97 fix-login a",
    "tangle batch apply nightly fix-login a --rep 2 --branch fix",
  ],
  async run({ args, flags, client }) {
    const { result, changes } = await changesOfResult(client, args, flags.rep);
    const touched = filesToReview(result.verification);
    if (!result.success) status.warn(`This result did not pass: ${result.error}`);
    if (touched.length > 0) status.warn(`The agent changed protected files: ${touched.join(", ")}`);
    return bringChanges(client, changes, flags);
  },
});
