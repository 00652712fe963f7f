import { FLEET_ACTIONS, FLEET_LIMITS } from "../../api/fleet-names.ts";
import { flag } from "../../cli/flags.ts";
import { status } from "../../cli/progress.ts";
import { oneLine } from "../../cli/sanitise.ts";
import { call } from "../../client/call.ts";
import { clientCommand } from "../shared/command.ts";
import { SPAN } from "../shared/flags.ts";
import { FLEET } from "./shared/flags.ts";

export default clientCommand({
  details:
    "Prints a bearer key for this fleet alone. Treat it as a secret: only its hash is stored, so it is shown once.",
  args: { fleetId: FLEET },
  flags: {
    action: flag.enum("action", FLEET_ACTIONS, "What it allows; prompt grants nothing. Unset: list and read", {
      variadic: true,
    }),
    ttlMinutes: { ...SPAN, unit: "m", max: FLEET_LIMITS.tokenMinutes, description: "How long it lasts. Unset: 60" },
  },
  examples: ["tangle fleet token ci --action read exec --ttl-minutes 30"],
  async run({ args, flags, client }) {
    const body = { actions: flags.action.length > 0 ? flags.action : undefined, ttlMinutes: flags.ttlMinutes };
    const minted = await call(client, "POST /v1/fleets/{id}/token", { params: { id: args.fleetId }, body });
    status.info(`It allows ${minted.actions.join(", ")} until ${new Date(minted.expiresAt).toISOString()}`);
    return { data: minted, text: oneLine(minted.token) };
  },
});
