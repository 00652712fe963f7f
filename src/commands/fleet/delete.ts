import { flag } from "../../cli/flags.ts";
import { status } from "../../cli/progress.ts";
import { callRaw } from "../../client/call.ts";
import { clientCommand } from "../shared/command.ts";
import { FLEET } from "./shared/flags.ts";

export default clientCommand({
  details:
    "Its agents and those of its child fleets are interrupted, and what it left unspent goes back to its parent. The diffs of a run stay, unless you give `--diffs`.",
  args: { fleetId: FLEET },
  flags: {
    continueOnError: flag.boolean("Go on to the other machines when one cannot be deleted"),
    diffs: flag.boolean("Delete its run and that run's diffs too, even if the fleet is gone"),
  },
  examples: ["tangle fleet delete ci"],
  async run({ args: { fleetId }, flags: { continueOnError, diffs }, client }) {
    // The hosted service may answer with no body.
    await callRaw(client, "DELETE /v1/fleets/{id}", { params: { id: fleetId }, query: { continueOnError, diffs } });
    status.success(`Deleted fleet ${fleetId}`);
    return { data: { success: true, fleetId } };
  },
});
