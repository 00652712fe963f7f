import { call } from "../../client/call.ts";
import { APPLY_FLAGS, bringChanges } from "../shared/changes.ts";
import { clientCommand } from "../shared/command.ts";
import { AGENT_ARGS } from "./shared/flags.ts";

export default clientCommand({
  details: "Works as `sandbox apply` does, on the diff that `fleet run --from` kept.",
  args: AGENT_ARGS,
  flags: APPLY_FLAGS,
  examples: ["tangle fleet apply ci agent-0 --branch fix"],
  async run({ args: { fleetId: id, agentId }, flags, client }) {
    const changes = await call(client, "GET /v1/fleets/{id}/diffs/{agentId}", { params: { id, agentId } });
    return bringChanges(client, changes, flags);
  },
});
