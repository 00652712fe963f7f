import { costText } from "../../cli/views/fleet.ts";
import { call } from "../../client/call.ts";
import { clientCommand } from "../shared/command.ts";
import { FLEET } from "./shared/flags.ts";

export default clientCommand({
  details: "Compute is priced by `computeRates` in config.json, and is unknown without them.",
  args: { fleetId: FLEET },
  examples: ["tangle fleet cost ci"],
  async run({ args, client }) {
    const cost = await call(client, "GET /v1/fleets/{id}/cost", { params: { id: args.fleetId } });
    return { data: cost, text: costText(cost.estimate) };
  },
});
