import { command } from "../../cli/command.ts";
import { call } from "../../client/call.ts";
import { connect } from "../../client/client.ts";
import { APPLY_FLAGS, bringChanges } from "../shared/changes.ts";
import { AGENT_ARGS } from "./shared/flags.ts";

export default command({
  details: ["Works as `sandbox apply` does, on the diff that `fleet run --from` kept."],
  args: AGENT_ARGS,
  flags: APPLY_FLAGS,
  examples: ["tangle fleet apply ci agent-0 --branch fix"],
  async run({ args, flags, ...context }) {
    const client = connect(context);
    const changes = await call(client, "GET /v1/fleets/{id}/diffs/{agentId}", {
      params: { id: args.fleetId, agentId: args.agentId },
    });
    return bringChanges(client, changes, flags);
  },
});
