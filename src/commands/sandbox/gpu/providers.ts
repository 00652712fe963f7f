import { listing } from "../../../cli/progress.ts";
import { call } from "../../../client/call.ts";
import { locateSandbox } from "../../../client/sandboxes.ts";
import { clientCommand } from "../../shared/command.ts";
import { BOX } from "../../shared/flags.ts";

export default clientCommand({
  args: { box: BOX },
  examples: ["tangle sandbox gpu providers my-box"],
  async run({ args, client }) {
    const { providers } = await call(client, "GET /v1/sandboxes/{id}/gpu/providers", {
      params: await locateSandbox(client, args.box),
    });
    return listing(
      providers,
      ["PROVIDER"],
      providers.map(({ id }) => [id]),
      "Its runtime has no GPUs. Use docker or kubernetes.",
    );
  },
});
