import { command } from "../../../cli/command.ts";
import { table } from "../../../cli/format.ts";
import { call } from "../../../client/call.ts";
import { connect } from "../../../client/client.ts";
import { FLEET } from "../shared/flags.ts";

export default command({
  details: ["Starts each stopped machine with its files. Exits 1 if one cannot be started."],
  args: { fleetId: FLEET },
  examples: ["tangle fleet workspace reconcile ci"],
  async run({ args, ...context }) {
    const found = await call(connect(context), "POST /v1/fleets/{id}/workspace/reconcile", {
      params: { id: args.fleetId },
    });
    const rows = found.machines.map(({ machineId, mounted, remounted, error = "missing" }) => [
      machineId,
      mounted ? (remounted ? "mounted again" : "mounted") : error,
    ]);
    return { data: found, text: table(["MACHINE", "WORKSPACE"], rows), exitCode: found.orphanedMounts > 0 ? 1 : 0 };
  },
});
