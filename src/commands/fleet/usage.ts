import { command } from "../../cli/command.ts";
import { usageText } from "../../cli/views/fleet.ts";
import { call } from "../../client/call.ts";
import { connect } from "../../client/client.ts";
import { FLEET } from "./shared/flags.ts";

export default command({
  details: ["The scores come from the commands of `fleet exec`, and are unknown until one has run."],
  args: { fleetId: FLEET },
  examples: ["tangle fleet usage ci"],
  async run({ args, ...context }) {
    const usage = await call(connect(context), "GET /v1/fleets/{id}/usage", { params: { id: args.fleetId } });
    return { data: usage, text: usageText(usage) };
  },
});
