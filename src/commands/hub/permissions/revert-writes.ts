import { command } from "../../../cli/command.ts";
import { status } from "../../../cli/progress.ts";
import { connect } from "../../../client/client.ts";
import { callHub } from "../../../client/hub.ts";

export default command({
  details: ["Policies from `tangle hub permissions set` stay."],
  flags: { connection: { type: "string", value: "name", description: "Only for this connection" } },
  examples: ["tangle hub permissions revert-writes", "tangle hub permissions revert-writes --connection notes"],
  async run({ flags, ...context }) {
    const body = { connectionId: flags.connection };
    const data = await callHub(connect(context), "POST /v1/hub/policies/revert-writes", { body });
    if (data.reverted?.length === 0) status.info("There was nothing to take back");
    else status.success("The writes that --allow-writes let through ask again");
    return { data };
  },
});
