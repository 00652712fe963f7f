import { shellJoin } from "../../base/shell.ts";
import { clientCommand } from "../shared/command.ts";
import { execAndShow } from "../shared/exec.ts";
import { BOX } from "../shared/flags.ts";
import { miseScript, requireInstalled, specOf, TOOLS_TIMEOUT } from "./shared/mise.ts";

export default clientCommand({
  details:
    "It runs the program of the tool's name, as `exec` would. The version has to be installed, and need not be the one in use.",
  args: {
    box: BOX,
    tool: { description: "A tool, or a tool and a version, as in python@3.11" },
    words: { description: "Its arguments", rest: "after --", optional: true },
  },
  flags: { timeout: TOOLS_TIMEOUT },
  examples: ["tangle tools run my-box python -- --version", "tangle tools run my-box python@3.11 -- main.py"],
  run({ args, flags, ...context }) {
    const spec = specOf(args.tool);
    const program = args.tool.replace(/@[^/]*$/, "").replace(/^.*[:/]/, "");
    const command = miseScript(
      requireInstalled(spec),
      `variables=$(own_mise env --shell bash ${spec})`,
      'eval "$variables"',
      `exec ${shellJoin([program, ...args.words])}`,
    );
    return execAndShow(context, args.box, { command, timeout: flags.timeout });
  },
});
