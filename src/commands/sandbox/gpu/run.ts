import { status } from "../../../cli/progress.ts";
import { locateSandbox } from "../../../client/sandboxes.ts";
import { clientCommand } from "../../shared/command.ts";
import { BOX } from "../../shared/flags.ts";
import { attachGpu, COMMAND, detachedLine, detachGpu, LEASE_FLAGS, runOnLease } from "../shared/gpu.ts";

export default clientCommand({
  details: "It attaches a GPU, runs the command as `tangle exec` does, and detaches, however that ends.",
  args: { box: BOX, command: COMMAND },
  flags: LEASE_FLAGS,
  examples: ["tangle sandbox gpu run my-box --max-lifetime 1h -- python train.py"],
  async run(input) {
    const { args, flags, client } = input;
    const params = await locateSandbox(client, args.box);
    const lease = await attachGpu(client, params, flags);
    return runOnLease(input).finally(async () =>
      status.info(detachedLine(await detachGpu(client, params.id, lease.id))),
    );
  },
});
