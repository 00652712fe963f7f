import { oneLine } from "../../../cli/sanitise.ts";
import { callHub } from "../../../client/hub.ts";
import { clientCommand } from "../../shared/command.ts";

export default clientCommand({
  details:
    "If the session makes that call again, its agent is told that you refused and the turn goes on. An approval that has not been used can be denied too.",
  args: { id: { description: "The approval's id" } },
  examples: ["tangle hub approvals deny apr_4f9a01c2d7e3"],
  async run({ args: { id }, client }) {
    const data = await callHub(client, "POST /v1/hub/approvals/{id}/deny", { params: { id } });
    return { data, done: `Denied this call of ${oneLine(data.approval?.actionPath ?? id)}` };
  },
});
