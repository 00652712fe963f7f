import { command } from "../../cli/command.ts";
import { costText } from "../../cli/views/fleet.ts";
import { connect } from "../../client/client.ts";
import { getCost } from "../../client/fleets.ts";
import { FLEET } from "./shared/flags.ts";

export default command({
  details: ["Compute is priced by `computeRates` in config.json, and is unknown without them."],
  args: { fleetId: FLEET },
  examples: ["tangle fleet cost ci"],
  async run({ args, ...context }) {
    const cost = await getCost(connect(context), args.fleetId);
    return { data: cost, text: costText(cost.estimate) };
  },
});
