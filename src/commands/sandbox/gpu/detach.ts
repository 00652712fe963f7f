import { locateSandbox } from "../../../client/sandboxes.ts";
import { clientCommand } from "../../shared/command.ts";
import { BOX } from "../../shared/flags.ts";
import { detachedLine, detachGpu, LEASE } from "../shared/gpu.ts";

export default clientCommand({
  details: "The sandbox is stopped, and starts again without the GPU.",
  args: { box: BOX, lease: LEASE },
  examples: ["tangle sandbox gpu detach my-box gpu_4f9a01c2d3e5"],
  async run({ args, client }) {
    const lease = await detachGpu(client, (await locateSandbox(client, args.box)).id, args.lease);
    return { data: lease, done: detachedLine(lease) };
  },
});
