import { canAttach, terminalSize } from "../cli/attach.ts";
import { usageError } from "../cli/flags.ts";
import { call } from "../client/call.ts";
import { locateRuntime } from "../client/sandboxes.ts";
import { clientCommand } from "./shared/command.ts";
import { BOX } from "./shared/flags.ts";
import { openTerminal } from "./shared/interactive.ts";

export default clientCommand({
  details:
    "Ctrl-] leaves it running, for `tangle agent attach`. Its exit code becomes tangle's. `--json` starts it and prints its links without attaching.",
  args: { box: BOX },
  examples: ["tangle shell my-box"],
  async run({ args, client, ...context }) {
    if (!context.globals.json && !canAttach()) {
      throw usageError("tangle shell needs a terminal", {
        nextStep: "Run a script with exec, or add --json for a link to open in a browser.",
        fix: `tangle exec ${args.box} -- <command>`,
      });
    }
    const params = await locateRuntime(client, args.box);
    const body = canAttach() ? terminalSize() : {};
    const terminal = await call(client, "POST /v1/sandboxes/{id}/runtime/terminals", { params, body });
    return openTerminal(client, terminal, context);
  },
});
