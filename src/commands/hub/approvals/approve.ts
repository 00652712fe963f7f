import { command } from "../../../cli/command.ts";
import { status } from "../../../cli/progress.ts";
import { oneLine } from "../../../cli/sanitise.ts";
import { connect } from "../../../client/client.ts";
import { callHub } from "../../../client/hub.ts";

export default command({
  details: [
    "It covers one call with exactly those arguments, within 24 hours. Nothing runs until an agent makes that call again.",
  ],
  args: { id: { description: "The approval's id" } },
  examples: ["tangle hub approvals approve apr_4f9a01c2d7e3"],
  async run({ args: { id }, ...context }) {
    const data = await callHub(connect(context), "POST /v1/hub/approvals/{id}/approve", { params: { id } });
    status.success(`Approved one call of ${oneLine(data.approval?.actionPath ?? id)}`);
    return { data };
  },
});
