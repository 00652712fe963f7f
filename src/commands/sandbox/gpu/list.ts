import { listing } from "../../../cli/progress.ts";
import { call } from "../../../client/call.ts";
import { locateSandbox } from "../../../client/sandboxes.ts";
import { clientCommand } from "../../shared/command.ts";
import { BOX } from "../../shared/flags.ts";

export default clientCommand({
  args: { box: BOX },
  examples: ["tangle sandbox gpu list my-box"],
  async run({ args, client }) {
    const { leases } = await call(client, "GET /v1/sandboxes/{id}/gpu/leases", {
      params: await locateSandbox(client, args.box),
    });
    const rows = leases.map(({ id, status, billedSeconds, expiresAt = "" }) => [id, status, billedSeconds, expiresAt]);
    return listing(leases, ["LEASE", "STATE", "SECONDS", "ENDS"], rows, "No GPU leases");
  },
});
