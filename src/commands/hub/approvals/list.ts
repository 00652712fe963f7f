import { emptyList } from "../../../cli/progress.ts";
import { approvalText } from "../../../cli/views/hub.ts";
import { callHub, listIn } from "../../../client/hub.ts";
import { clientCommand } from "../../shared/command.ts";

export default clientCommand({
  details:
    "Shows the calls that wait for an answer, and those that are approved but not yet made, with all their arguments.",
  examples: ["tangle hub approvals list"],
  async run({ client, style }) {
    const approvals = listIn(await callHub(client, "GET /v1/hub/approvals"), "approvals");
    if (approvals.length === 0) return emptyList({ approvals }, "Nothing is waiting for approval");
    return { data: { approvals }, text: approvals.map((one) => approvalText(one, style)).join("\n\n") };
  },
});
