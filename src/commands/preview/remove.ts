import { call } from "../../client/call.ts";
import { locateSandbox } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";

export default clientCommand({
  details: "Its link stops working, and its connections end. The app goes on running.",
  args: { box: BOX, id: { description: "The preview's id, from `preview list`" } },
  examples: ["tangle preview remove my-box pv_1f3a9c07be42"],
  async run({ args, client }) {
    const params = { ...(await locateSandbox(client, args.box)), previewId: args.id };
    const data = await call(client, "DELETE /v1/sandboxes/{id}/runtime/preview-links/{previewId}", { params });
    return { data, done: `Removed ${args.id}` };
  },
});
