import { oneLine } from "../../../cli/sanitise.ts";
import { callHub } from "../../../client/hub.ts";
import { clientCommand } from "../../shared/command.ts";

export default clientCommand({
  details:
    "It covers one call with exactly those arguments, within 24 hours. Nothing runs until an agent makes that call again.",
  args: { id: { description: "The approval's id" } },
  examples: ["tangle hub approvals approve apr_4f9a01c2d7e3"],
  async run({ args: { id }, client }) {
    const data = await callHub(client, "POST /v1/hub/approvals/{id}/approve", { params: { id } });
    return { data, done: `Approved one call of ${oneLine(data.approval?.actionPath ?? id)}` };
  },
});
