import { plural } from "../../base/format.ts";
import { status } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import { clientCommand } from "../shared/command.ts";
import { FLEET } from "./shared/flags.ts";

export default clientCommand({
  details:
    "The sandboxes keep running, and the work done so far is kept. `--json` prints `{fleetId, interrupted, children}`.",
  args: { fleetId: FLEET },
  examples: ["tangle fleet cancel ci"],
  async run({ args, client }) {
    const cancelled = await call(client, "POST /v1/fleets/{id}/cancel", { params: { id: args.fleetId } });
    const { interrupted, children } = cancelled;
    status.success(
      `Interrupted ${plural(interrupted, "agent")}, and cancelled ${plural(children.length, "child fleet")}`,
    );
    return { data: cancelled };
  },
});
