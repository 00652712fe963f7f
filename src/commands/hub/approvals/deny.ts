import { command } from "../../../cli/command.ts";
import { status } from "../../../cli/progress.ts";
import { oneLine } from "../../../cli/sanitise.ts";
import { connect } from "../../../client/client.ts";
import { callHub } from "../../../client/hub.ts";

export default command({
  details: [
    "If the session makes that call again, its agent is told that you refused and the turn goes on. An approval that has not been used can be denied too.",
  ],
  args: { id: { description: "The approval's id" } },
  examples: ["tangle hub approvals deny apr_4f9a01c2d7e3"],
  async run({ args: { id }, ...context }) {
    const data = await callHub(connect(context), "POST /v1/hub/approvals/{id}/deny", { params: { id } });
    status.success(`Denied this call of ${oneLine(data.approval?.actionPath ?? id)}`);
    return { data };
  },
});
