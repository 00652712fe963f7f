import { DECISIONS } from "../../../api/hub.ts";
import { command } from "../../../cli/command.ts";
import { status } from "../../../cli/progress.ts";
import { oneLine } from "../../../cli/sanitise.ts";
import { connect } from "../../../client/client.ts";
import { callHub } from "../../../client/hub.ts";

export default command({
  details: ["A destructive action asks even when it is allowed. A denied one never runs, even with an approval."],
  flags: {
    connection: { type: "string", value: "name", required: true, description: "The connection's id or name" },
    action: {
      type: "string",
      value: "tool",
      required: true,
      description: "The tool, bare or as `<connection>.<tool>`",
    },
    decision: { type: "enum", value: "decision", required: true, options: DECISIONS, description: "What a call meets" },
  },
  examples: ["tangle hub permissions set --connection notes --action move_file --decision deny"],
  async run({ flags: { connection, action, decision }, ...context }) {
    const body = { connectionId: connection, actionPath: action, decision };
    const data = await callHub(connect(context), "PUT /v1/hub/policies", { body });
    const path = oneLine(data.policy?.actionPath ?? action);
    status.success(`Set ${path} to ${decision}`);
    if (decision === "allow" && data.tool?.risk === "destructive")
      status.warn(`${path} is destructive, so it still asks`);
    return { data };
  },
});
