import { table } from "../../../cli/format.ts";
import { call } from "../../../client/call.ts";
import { clientCommand } from "../../shared/command.ts";
import { FLEET } from "../shared/flags.ts";

export default clientCommand({
  details: "Starts each stopped machine with its files. Exits 1 if one cannot be started.",
  args: { fleetId: FLEET },
  examples: ["tangle fleet workspace reconcile ci"],
  async run({ args, client }) {
    const found = await call(client, "POST /v1/fleets/{id}/workspace/reconcile", { params: { id: args.fleetId } });
    const rows = found.machines.map(({ machineId, mounted, remounted, error = "missing" }) => [
      machineId,
      mounted ? (remounted ? "mounted again" : "mounted") : error,
    ]);
    return { data: found, text: table(["MACHINE", "WORKSPACE"], rows), exitCode: found.orphanedMounts > 0 ? 1 : 0 };
  },
});
