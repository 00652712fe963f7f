import { command } from "../../cli/command.ts";
import { writeText } from "../../cli/output.ts";
import { status } from "../../cli/progress.ts";
import { createSanitiser } from "../../cli/sanitise.ts";
import { STDERR } from "../../cli/terminal.ts";
import { connect } from "../../client/client.ts";
import { buildEnvironment } from "../../client/environments.ts";

export default command({
  details: [
    "The default image has git, Node, Python and the tested versions of the agents. The first sandbox that needs it builds it, so this is for building it ahead of time or on another base.",
  ],
  flags: {
    base: {
      type: "string",
      value: "image",
      description: "A Debian-based image with Node 22.19 or later (or set TANGLE_BASE_IMAGE)",
    },
  },
  examples: ["tangle environments build", "tangle environments build --base node:24-trixie"],
  async run({ flags, ...context }) {
    const clean = createSanitiser();
    const environment = await buildEnvironment(connect(context), flags.base, ({ event, data }) =>
      event === "progress" ? status.info(data.message) : writeText(STDERR, clean(data.text)),
    );
    status.success(`Built ${environment.name} as ${environment.image}`);
    return { data: environment };
  },
});
