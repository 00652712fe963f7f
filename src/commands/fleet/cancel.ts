import { plural } from "../../base/format.ts";
import { command } from "../../cli/command.ts";
import { status } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import { connect } from "../../client/client.ts";
import { FLEET } from "./shared/flags.ts";

export default command({
  details: [
    "The sandboxes keep running, and the work done so far is kept. `--json` prints `{fleetId, interrupted, children}`.",
  ],
  args: { fleetId: FLEET },
  examples: ["tangle fleet cancel ci"],
  async run({ args, ...context }) {
    const cancelled = await call(connect(context), "POST /v1/fleets/{id}/cancel", { params: { id: args.fleetId } });
    status.success(
      `Interrupted ${plural(cancelled.interrupted, "agent")}, and cancelled ${plural(cancelled.children.length, "child fleet")}`,
    );
    return { data: cancelled };
  },
});
