import { command } from "../../cli/command.ts";
import { call } from "../../client/call.ts";
import { connect } from "../../client/client.ts";
import { DIFF_FLAGS, showChanges } from "../shared/changes.ts";
import { AGENT_ARGS } from "./shared/flags.ts";

export default command({
  details: ["Works as `sandbox diff` does, on the diff that `fleet run --from` kept."],
  args: AGENT_ARGS,
  flags: DIFF_FLAGS,
  examples: ["tangle fleet diff ci agent-0"],
  async run({ args, flags, ...context }) {
    const client = connect(context);
    const changes = await call(client, "GET /v1/fleets/{id}/diffs/{agentId}", {
      params: { id: args.fleetId, agentId: args.agentId },
    });
    return showChanges(client, changes, { stat: flags.stat, json: context.globals.json, signal: context.signal });
  },
});
