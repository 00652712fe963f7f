import { flag } from "../../../cli/flags.ts";
import { status } from "../../../cli/progress.ts";
import { callHub } from "../../../client/hub.ts";
import { clientCommand } from "../../shared/command.ts";

export default clientCommand({
  details: "Policies from `tangle hub permissions set` stay.",
  flags: { connection: flag.string("name", "Only for this connection") },
  examples: ["tangle hub permissions revert-writes", "tangle hub permissions revert-writes --connection notes"],
  async run({ flags, client }) {
    const body = { connectionId: flags.connection };
    const data = await callHub(client, "POST /v1/hub/policies/revert-writes", { body });
    if (data.reverted?.length === 0) status.info("There was nothing to take back");
    else status.success("The writes that --allow-writes let through ask again");
    return { data };
  },
});
