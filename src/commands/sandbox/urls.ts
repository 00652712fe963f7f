import { listing } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import { locateSandbox } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";

export default clientCommand({
  details: "`--json` prints an object, by port.",
  args: { box: BOX },
  examples: ["tangle sandbox urls my-box"],
  async run({ args, client }) {
    const params = await locateSandbox(client, args.box);
    const urls = await call(client, "GET /v1/sandboxes/{id}/runtime/network/urls", { params });
    const hint = "No port has an address. Give it one with: tangle sandbox expose <box> --port <port>";
    return listing(urls, ["PORT", "URL"], Object.entries(urls), hint);
  },
});
