import { command } from "../../cli/command.ts";
import { manifestText } from "../../cli/views/fleet.ts";
import { connect } from "../../client/client.ts";
import { getManifest } from "../../client/fleets.ts";
import { FLEET } from "./shared/flags.ts";

export default command({
  details: ["Shows its machines, policy, lifetime and what is left of its budget."],
  args: { fleetId: FLEET },
  examples: ["tangle fleet get ci --json"],
  async run({ args, ...context }) {
    const manifest = await getManifest(connect(context), args.fleetId);
    return { data: manifest, text: manifestText(manifest.fleetId, manifest) };
  },
});
