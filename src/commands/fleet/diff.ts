import { call } from "../../client/call.ts";
import { DIFF_FLAGS, showChanges } from "../shared/changes.ts";
import { clientCommand } from "../shared/command.ts";
import { AGENT_ARGS } from "./shared/flags.ts";

export default clientCommand({
  details: "Works as `sandbox diff` does, on the diff that `fleet run --from` kept.",
  args: AGENT_ARGS,
  flags: DIFF_FLAGS,
  examples: ["tangle fleet diff ci agent-0"],
  async run({ args: { fleetId: id, agentId }, flags, client, globals, signal }) {
    const changes = await call(client, "GET /v1/fleets/{id}/diffs/{agentId}", { params: { id, agentId } });
    return showChanges(client, changes, { stat: flags.stat, json: globals.json, signal });
  },
});
