import { call } from "../../client/call.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";
import { SNAPSHOT } from "./shared/arguments.ts";
import { savedUnder } from "./shared/owner.ts";

export default clientCommand({
  details: "Its copy in a bucket goes too. Sandboxes that were made from it stay.",
  args: { box: BOX, snapshot: SNAPSHOT },
  examples: ["tangle snapshot delete my-box snap_4f9a01c2d3e5"],
  async run({ args: { box, snapshot }, client }) {
    const params = { sandboxId: await savedUnder(client, box), snapshotId: snapshot };
    const data = await call(client, "DELETE /v1/sandboxes/{sandboxId}/snapshots/{snapshotId}", { params });
    return { data, done: data.outcome === "deleted" ? `Deleted ${snapshot}` : `${box} has no snapshot ${snapshot}` };
  },
});
