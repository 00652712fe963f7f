import { oneLine } from "../../../cli/sanitise.ts";
import { locateSandbox } from "../../../client/sandboxes.ts";
import { clientCommand } from "../../shared/command.ts";
import { BOX } from "../../shared/flags.ts";
import { attachGpu, LEASE_FLAGS } from "../shared/gpu.ts";

export default clientCommand({
  details:
    "The GPU is one of the sandbox's own machine, on docker or kubernetes. The sandbox restarts to get it and to lose it, and keeps its files.",
  args: { box: BOX },
  flags: LEASE_FLAGS,
  examples: ["tangle sandbox gpu attach my-box --accelerator-kind nvidia --max-lifetime 1h"],
  async run({ args, flags, client }) {
    const lease = await attachGpu(client, await locateSandbox(client, args.box), flags);
    return { data: lease, text: oneLine(lease.id), done: `Attached until ${lease.expiresAt}` };
  },
});
