import { clientCommand } from "../shared/command.ts";
import { execAndShow } from "../shared/exec.ts";
import { BOX } from "../shared/flags.ts";
import { activate, miseScript, requireInstalled, specOf, TOOL, TOOLS_TIMEOUT, VERSION } from "./shared/mise.ts";

export default clientCommand({
  details:
    "The version has to be installed. This also puts on the PATH the programs that were since added to a tool, as by `pip install`.",
  args: { box: BOX, tool: TOOL, version: VERSION },
  flags: { timeout: TOOLS_TIMEOUT },
  examples: ["tangle tools use my-box python 3.11"],
  run({ args, flags, ...context }) {
    const spec = specOf(args.tool, args.version);
    return execAndShow(context, args.box, {
      command: miseScript(requireInstalled(spec), activate(spec)),
      timeout: flags.timeout,
    });
  },
});
