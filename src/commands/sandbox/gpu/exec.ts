import { TangleError } from "../../../base/errors.ts";
import { call } from "../../../client/call.ts";
import { locateSandbox } from "../../../client/sandboxes.ts";
import { clientCommand } from "../../shared/command.ts";
import { BOX } from "../../shared/flags.ts";
import { COMMAND, LEASE, runOnLease } from "../shared/gpu.ts";

export default clientCommand({
  details: "As `tangle exec`, for as long as the lease lasts.",
  args: { box: BOX, lease: LEASE, command: COMMAND },
  examples: ["tangle sandbox gpu exec my-box gpu_4f9a01c2d3e5 -- nvidia-smi"],
  async run(input) {
    const { args, client } = input;
    const { leases } = await call(client, "GET /v1/sandboxes/{id}/gpu/leases", {
      params: await locateSandbox(client, args.box),
    });
    if (leases.some(({ id, status }) => id === args.lease && status === "active")) return runOnLease(input);
    throw new TangleError("NOT_FOUND", `${args.box} has no active GPU lease ${args.lease}`);
  },
});
