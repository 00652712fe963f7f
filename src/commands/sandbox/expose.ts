import { flag } from "../../cli/flags.ts";
import { oneLine } from "../../cli/sanitise.ts";
import { call } from "../../client/call.ts";
import { locateSandbox } from "../../client/sandboxes.ts";
import { PORTS } from "../preview/shared/preview.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";

export default clientCommand({
  details: "It makes a preview, as `tangle preview create` does.",
  args: { box: BOX },
  flags: { port: flag.integer("port", PORTS, "The port in the sandbox", { short: "p", default: 8000 }) },
  examples: ["tangle sandbox expose my-box --port 3000"],
  async run({ args, flags: { port }, client }) {
    const params = await locateSandbox(client, args.box);
    const data = await call(client, "POST /v1/sandboxes/{id}/runtime/network/expose", { params, body: { port } });
    return { data, text: oneLine(data.url) };
  },
});
