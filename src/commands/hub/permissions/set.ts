import { DECISIONS } from "../../../api/hub.ts";
import { flag } from "../../../cli/flags.ts";
import { status } from "../../../cli/progress.ts";
import { oneLine } from "../../../cli/sanitise.ts";
import { callHub } from "../../../client/hub.ts";
import { clientCommand } from "../../shared/command.ts";

export default clientCommand({
  details: "A destructive action asks even when it is allowed. A denied one never runs, even with an approval.",
  flags: {
    connection: flag.string("name", "The connection's id or name", { required: true }),
    action: flag.string("tool", "The tool, bare or as `<connection>.<tool>`", { required: true }),
    decision: flag.enum("decision", DECISIONS, "What a call meets", { required: true }),
  },
  examples: ["tangle hub permissions set --connection notes --action move_file --decision deny"],
  async run({ flags: { connection, action, decision }, client }) {
    const body = { connectionId: connection, actionPath: action, decision };
    const data = await callHub(client, "PUT /v1/hub/policies", { body });
    const path = oneLine(data.policy?.actionPath ?? action);
    status.success(`Set ${path} to ${decision}`);
    if (decision === "allow" && data.tool?.risk === "destructive")
      status.warn(`${path} is destructive, so it still asks`);
    return { data };
  },
});
