import { DEFAULTS } from "../base/names.ts";
import { clientCommand } from "./shared/command.ts";
import { COMMAND, CWD, execAndShow, scriptOf } from "./shared/exec.ts";
import { BOX, ENV, envOf, TIMEOUT } from "./shared/flags.ts";

export default clientCommand({
  details:
    "Output is streamed as it is, redirected input is passed on, and the command's exit code becomes tangle's (137 if it was killed, as by `--memory`). What you type is not passed on. With `--json`, the last 4 MiB of each stream is kept.",
  args: {
    box: BOX,
    command: COMMAND,
  },
  flags: {
    timeout: { ...TIMEOUT, default: DEFAULTS.execTimeoutMs, description: "Kill it after this long" },
    cwd: CWD,
    env: ENV,
  },
  examples: [
    "tangle exec my-box -- npm test",
    'tangle exec my-box --env CI=1 --timeout 10m -- "npm ci && npm run build"',
    "tangle exec my-box -- git apply < fix.patch",
  ],
  check: ({ args }) => void scriptOf(args.command),
  run({ args, flags, ...context }) {
    const request = { command: scriptOf(args.command), cwd: flags.cwd, env: envOf(flags.env), timeout: flags.timeout };
    return execAndShow(context, args.box, request);
  },
});
