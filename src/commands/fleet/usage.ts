import { usageText } from "../../cli/views/fleet.ts";
import { call } from "../../client/call.ts";
import { clientCommand } from "../shared/command.ts";
import { FLEET } from "./shared/flags.ts";

export default clientCommand({
  details: "The scores come from the commands of `fleet exec`, and are unknown until one has run.",
  args: { fleetId: FLEET },
  examples: ["tangle fleet usage ci"],
  async run({ args, client }) {
    const usage = await call(client, "GET /v1/fleets/{id}/usage", { params: { id: args.fleetId } });
    return { data: usage, text: usageText(usage) };
  },
});
