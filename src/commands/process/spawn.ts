import { LIMITS } from "../../base/names.ts";
import { flag } from "../../cli/flags.ts";
import { oneLine } from "../../cli/sanitise.ts";
import { call } from "../../client/call.ts";
import { locateRuntime } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { COMMAND, CWD, execAndShow, scriptOf } from "../shared/exec.ts";
import { BOX, ENV, envOf, TIMEOUT } from "../shared/flags.ts";

export default clientCommand({
  details:
    "It prints the process's id and returns. The process keeps the sandbox from stopping as idle, and ends when the sandbox or the engine is stopped.",
  args: { box: BOX, command: COMMAND },
  flags: {
    cwd: CWD,
    env: { ...ENV, variadic: true },
    timeout: { ...TIMEOUT, min: 0, description: "Kill it after this long" },
    blocking: flag.boolean("Wait for it, as `exec` does"),
  },
  examples: [
    'tangle process spawn my-box "npm run dev" --env PORT=3000',
    'tangle process spawn my-box "npm test" --blocking',
  ],
  check: ({ args }) => void scriptOf(args.command),
  async run({ args, flags, ...context }) {
    const [command, place] = [scriptOf(args.command), { cwd: flags.cwd, env: envOf(flags.env) }];
    if (flags.blocking)
      return execAndShow(context, args.box, { command, ...place, timeout: flags.timeout || LIMITS.timeoutMs });
    const params = await locateRuntime(context.client, args.box);
    const body = { executable: command, shell: true, ...place, timeoutMs: flags.timeout };
    const { pid } = (await call(context.client, "POST /v1/sandboxes/{id}/runtime/process/spawn", { params, body }))
      .data;
    return { data: { pid, command }, text: oneLine(String(pid)) };
  },
});
