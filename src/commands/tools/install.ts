import { clientCommand } from "../shared/command.ts";
import { execAndShow } from "../shared/exec.ts";
import { BOX } from "../shared/flags.ts";
import { activate, miseScript, specOf, TOOL, TOOLS_TIMEOUT, VERSION } from "./shared/mise.ts";

export default clientCommand({
  details: [
    "Later commands, terminals and agents in this sandbox get that version. A check runs in a fresh sandbox, which does not. The project's files are not changed.",
    "It uses the mise on the sandbox's PATH, which on `local` is yours, or else installs one there from npm. The sandbox's network has to allow the tool's download hosts.",
  ],
  args: { box: BOX, tool: TOOL, version: VERSION },
  flags: { timeout: TOOLS_TIMEOUT },
  examples: ["tangle tools install my-box python 3.12"],
  run: ({ args, flags, ...context }) =>
    execAndShow(context, args.box, {
      command: miseScript(activate(specOf(args.tool, args.version))),
      timeout: flags.timeout,
    }),
});
