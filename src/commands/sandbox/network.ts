import { flag } from "../../cli/flags.ts";
import { fields } from "../../cli/format.ts";
import { oneLine } from "../../cli/sanitise.ts";
import { call } from "../../client/call.ts";
import { locateSandbox } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";

export default clientCommand({
  details:
    "`--egress` replaces the limit at once and for later starts, and ends the connections that are open. `strict` allows the package registries and each `--allow-domain`.",
  args: { box: BOX },
  flags: {
    egress: flag.enum("mode", ["open", "strict", "blocked"], "Change what it can reach"),
    allowDomain: flag.string("host", "The hosts that `strict` allows", { variadic: true, needs: "egress" }),
  },
  examples: [
    "tangle sandbox network my-box",
    "tangle sandbox network my-box --egress strict --allow-domain example.com",
  ],
  async run({ args, flags: { egress: mode, allowDomain }, client, style }) {
    const params = await locateSandbox(client, args.box);
    const allowDomains = allowDomain.length > 0 ? allowDomain : undefined;
    const network = await (mode
      ? call(client, "PATCH /v1/sandboxes/{id}/egress", { params, body: { mode, allowDomains } })
      : call(client, "GET /v1/sandboxes/{id}/runtime/network", { params }));
    const { allowHosts = [], ports = [], egressPolicy } = network;
    const facts = {
      Policy: oneLine(egressPolicy?.mode ?? ""),
      Reaches: network.mode === "none" ? "nothing" : oneLine(allowHosts.join(", ")) || "the public internet",
      Previews: oneLine(ports.join(", ")),
    };
    return { data: network, text: fields(facts, style.dim) };
  },
});
