import { command } from "../../cli/command.ts";
import { costText } from "../../cli/views/fleet.ts";
import { call } from "../../client/call.ts";
import { connect } from "../../client/client.ts";
import { FLEET } from "./shared/flags.ts";

export default command({
  details: ["Compute is priced by `computeRates` in config.json, and is unknown without them."],
  args: { fleetId: FLEET },
  examples: ["tangle fleet cost ci"],
  async run({ args, ...context }) {
    const cost = await call(connect(context), "GET /v1/fleets/{id}/cost", { params: { id: args.fleetId } });
    return { data: cost, text: costText(cost.estimate) };
  },
});
