import { plural } from "../../base/format.ts";
import { command } from "../../cli/command.ts";
import { table } from "../../cli/format.ts";
import { status } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import { connect } from "../../client/client.ts";

export default command({
  details: ["A machine whose sandbox was deleted leaves its fleet, and a fleet with no machine left is dropped."],
  flags: { dryRun: { type: "boolean", description: "Only say what would go" } },
  examples: ["tangle fleet reconcile --dry-run"],
  async run({ flags, ...context }) {
    const found = await call(connect(context), "POST /v1/fleets/reconcile", { body: { dryRun: flags.dryRun } });
    status.info(`${plural(found.checked, "machine")} checked, ${found.orphaned} gone, ${found.removed} dropped`);
    const rows = found.machines.map(({ fleetId, machineId, sandboxId }) => [fleetId, machineId, sandboxId]);
    return { data: found, text: rows.length > 0 ? table(["FLEET", "MACHINE", "SANDBOX"], rows) : undefined };
  },
});
