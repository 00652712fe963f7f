import { flag } from "../../cli/flags.ts";
import { locateSandbox } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { CHOSEN_BOX, NAME, PORTS, previewBox, publish, SELF } from "./shared/preview.ts";

export default clientCommand({
  details: "As `preview create`, with a label. It starts nothing.",
  args: { box: CHOSEN_BOX },
  flags: { port: flag.integer("port", PORTS, "The port in the sandbox", { required: true }), name: NAME, self: SELF },
  examples: ["tangle preview publish my-box --port 8080 --name api"],
  async run({ args, flags, client }) {
    const { id } = await locateSandbox(client, await previewBox(args.box, flags.self));
    return publish(client, id, flags.port, flags.name);
  },
});
