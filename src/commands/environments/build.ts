import { flag } from "../../cli/flags.ts";
import { writeText } from "../../cli/output.ts";
import { status } from "../../cli/progress.ts";
import { createSanitiser } from "../../cli/sanitise.ts";
import { STDERR } from "../../cli/terminal.ts";
import { buildEnvironment } from "../../client/environments.ts";
import { clientCommand } from "../shared/command.ts";

export default clientCommand({
  details:
    "The default image has git, Node, Python and the tested versions of the agents. The first sandbox that needs it builds it, so this is for building it ahead of time or on another base.",
  flags: {
    base: flag.string("image", "A Debian-based image with Node 22.19 or later (or set TANGLE_BASE_IMAGE)"),
  },
  examples: ["tangle environments build", "tangle environments build --base node:24-trixie"],
  async run({ flags, client }) {
    const clean = createSanitiser();
    const environment = await buildEnvironment(client, flags.base, ({ event, data }) =>
      event === "progress" ? status.info(data.message) : writeText(STDERR, clean(data.text)),
    );
    return { data: environment, done: `Built ${environment.name} as ${environment.image}` };
  },
});
