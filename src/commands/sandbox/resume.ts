import { status } from "../../cli/progress.ts";
import { sandboxLabel } from "../../cli/views/sandbox.ts";
import { withinTimeout } from "../../client/client.ts";
import { resumeSandbox } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { ALWAYS_WAITS, BOX, LIMIT_FLAGS, resourcesOf, TIMEOUT } from "../shared/flags.ts";

export default clientCommand({
  details: [
    "Commands and prompts do this by themselves.",
    "A sandbox whose pod was lost goes back to the files of its last stop.",
    "A limit that you give replaces the sandbox's own from then on. A sandbox that is running is stopped first, unless work is going on in it.",
  ],
  args: { box: BOX },
  flags: {
    ...LIMIT_FLAGS,
    wait: ALWAYS_WAITS,
    timeout: { ...TIMEOUT, description: "Give up if it is not running in this long" },
  },
  examples: ["tangle sandbox resume my-box", "tangle sandbox resume my-box --memory 8192"],
  async run({ args, flags, client }) {
    const sandbox = await withinTimeout(client, flags.timeout, (timed) =>
      resumeSandbox(timed, args.box, resourcesOf(flags)),
    );
    for (const warning of sandbox.warnings ?? []) status.warn(warning);
    return { data: sandbox, done: `Resumed ${sandboxLabel(sandbox)}` };
  },
});
