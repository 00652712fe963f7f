import { plural } from "../../base/format.ts";
import { flag } from "../../cli/flags.ts";
import { table } from "../../cli/format.ts";
import { status } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import { clientCommand } from "../shared/command.ts";

export default clientCommand({
  details: "A machine whose sandbox was deleted leaves its fleet, and a fleet with no machine left is dropped.",
  flags: { dryRun: flag.boolean("Only say what would go") },
  examples: ["tangle fleet reconcile --dry-run"],
  async run({ flags, client }) {
    const found = await call(client, "POST /v1/fleets/reconcile", { body: { dryRun: flags.dryRun } });
    status.info(`${plural(found.checked, "machine")} checked, ${found.orphaned} gone, ${found.removed} dropped`);
    const rows = found.machines.map(({ fleetId, machineId, sandboxId }) => [fleetId, machineId, sandboxId]);
    return { data: found, text: rows.length > 0 ? table(["FLEET", "MACHINE", "SANDBOX"], rows) : undefined };
  },
});
