import { command } from "../../cli/command.ts";
import { manifestText } from "../../cli/views/fleet.ts";
import { call } from "../../client/call.ts";
import { connect } from "../../client/client.ts";
import { FLEET } from "./shared/flags.ts";

export default command({
  details: ["Shows its machines, policy, lifetime and what is left of its budget."],
  args: { fleetId: FLEET },
  examples: ["tangle fleet get ci --json"],
  async run({ args, ...context }) {
    const manifest = await call(connect(context), "GET /v1/fleets/{id}/manifest", { params: { id: args.fleetId } });
    return { data: manifest, text: manifestText(manifest.fleetId, manifest) };
  },
});
