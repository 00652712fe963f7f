import { manifestText } from "../../cli/views/fleet.ts";
import { call } from "../../client/call.ts";
import { clientCommand } from "../shared/command.ts";
import { FLEET } from "./shared/flags.ts";

export default clientCommand({
  details: "Shows its machines, policy, lifetime and what is left of its budget.",
  args: { fleetId: FLEET },
  examples: ["tangle fleet get ci --json"],
  async run({ args, client }) {
    const manifest = await call(client, "GET /v1/fleets/{id}/manifest", { params: { id: args.fleetId } });
    return { data: manifest, text: manifestText(manifest.fleetId, manifest) };
  },
});
