import { listing } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import { locateSandbox } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { CHOSEN_BOX, previewBox, SELF } from "./shared/preview.ts";

export default clientCommand({
  details: "`waiting` means that nothing listens on the port. `--json` prints an array.",
  args: { box: CHOSEN_BOX },
  flags: { self: SELF },
  examples: ["tangle preview list my-box"],
  async run({ args, flags, client }) {
    const params = await locateSandbox(client, await previewBox(args.box, flags.self));
    const { previewLinks } = await call(client, "GET /v1/sandboxes/{id}/runtime/preview-links", { params });
    const rows = previewLinks.map(({ previewId, name = "", port, status, url }) => [
      previewId,
      name,
      port,
      status,
      url,
    ]);
    const hint = "No previews. Make one with: tangle preview create <box> <port>";
    return listing(previewLinks, ["ID", "NAME", "PORT", "STATUS", "URL"], rows, hint);
  },
});
