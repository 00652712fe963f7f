import { tangleHome } from "../base/local-engine.ts";
import { command } from "../cli/command.ts";
import { flag, usageError } from "../cli/flags.ts";
import { status } from "../cli/progress.ts";
import { oneLine } from "../cli/sanitise.ts";
import { sandboxLabel } from "../cli/views/sandbox.ts";
import { connect } from "../client/client.ts";
import { getSandbox } from "../client/sandboxes.ts";
import { peekConfig, updateConfig } from "../formats/config-file.ts";
import { BOX } from "./shared/flags.ts";

export default command({
  details:
    "`tangle agent prompt` goes to this sandbox when neither its arguments nor `TANGLE_SANDBOX` name one. With no argument, prints the current choice.",
  args: { box: { ...BOX, optional: true } },
  flags: { clear: flag.boolean("Forget the choice") },
  examples: ["tangle use my-box", "tangle use --clear"],
  check({ args, flags }) {
    if (flags.clear && args.box !== undefined) throw usageError("--clear cannot be used with a sandbox");
  },
  async run({ args, flags, ...context }) {
    const home = tangleHome();
    if (args.box !== undefined) {
      const sandbox = await getSandbox(connect(context), args.box);
      await updateConfig(home, { activeSandbox: sandbox.id });
      return { data: { activeSandbox: sandbox.id }, done: `Prompts now go to ${sandboxLabel(sandbox)}` };
    }
    if (flags.clear) await updateConfig(home, { activeSandbox: undefined });
    const { activeSandbox = null } = await peekConfig(home);
    if (!activeSandbox) status.info("No sandbox is chosen");
    return { data: { activeSandbox }, text: oneLine(activeSandbox ?? "") };
  },
});
