import { command } from "../../../cli/command.ts";
import { emptyList } from "../../../cli/progress.ts";
import { STDOUT, styleFor } from "../../../cli/terminal.ts";
import { approvalText } from "../../../cli/views/hub.ts";
import { connect } from "../../../client/client.ts";
import { callHub, listIn } from "../../../client/hub.ts";

export default command({
  details: [
    "Shows the calls that wait for an answer, and those that are approved but not yet made, with all their arguments.",
  ],
  examples: ["tangle hub approvals list"],
  async run(context) {
    const approvals = listIn(await callHub(connect(context), "GET /v1/hub/approvals"), "approvals");
    if (approvals.length === 0) return emptyList({ approvals }, "Nothing is waiting for approval");
    return { data: { approvals }, text: approvals.map((one) => approvalText(one, styleFor(STDOUT))).join("\n\n") };
  },
});
