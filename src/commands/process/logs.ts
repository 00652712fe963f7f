import { TangleError } from "../../base/errors.ts";
import { shellJoin } from "../../base/shell.ts";
import { flag } from "../../cli/flags.ts";
import { printJsonLine, writeBytes } from "../../cli/output.ts";
import { warnOnce } from "../../cli/progress.ts";
import { createSanitiser } from "../../cli/sanitise.ts";
import { isTerminal, STDERR, STDOUT } from "../../cli/terminal.ts";
import { callForEvents } from "../../client/call.ts";
import { streamInterrupted } from "../../client/events.ts";
import { locateSandbox } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";
import { withJsonLines } from "../shared/json-lines.ts";
import { PID } from "./shared/view.ts";

function printerTo(stream: typeof STDOUT | typeof STDERR, signal: AbortSignal): (text: string) => Promise<void> {
  const clean = isTerminal(stream) ? createSanitiser() : String;
  return (text) => writeBytes(stream, Buffer.from(clean(text)), signal);
}

export default clientCommand({
  details:
    "About the last 1 MiB is kept. Ctrl-C leaves the process running. With `--json`, each piece of output and the exit are one line each.",
  args: { box: BOX, pid: PID },
  flags: {
    stdoutOnly: flag.boolean("Leave out stderr", { conflicts: ["stderrOnly"] }),
    stderrOnly: flag.boolean("Leave out stdout"),
  },
  output: "text",
  examples: ["tangle process logs my-box 42"],
  run: ({ args, flags, client, globals: { json }, signal }) =>
    withJsonLines(json, async () => {
      const params = { ...(await locateSandbox(client, args.box)), pid: args.pid };
      const print = { stdout: printerTo(STDOUT, signal), stderr: printerTo(STDERR, signal) };
      for await (const { event, data } of callForEvents(client, "GET /v1/sandboxes/{id}/runtime/process/{pid}/logs", {
        params,
      })) {
        if ((event === "stdout" && flags.stderrOnly) || (event === "stderr" && flags.stdoutOnly)) continue;
        if (json) printJsonLine({ type: event, ...data });
        else if (event === "dropped") warnOnce("Some output is no longer kept");
        else if (event !== "exit") await print[event](data.data);
        else if (data.error) warnOnce(TangleError.fromWire(data.error).summary);
        if (event === "exit") return;
      }
      signal.throwIfAborted();
      throw streamInterrupted("the process ended", {
        fix: shellJoin(["tangle", "process", "get", args.box, args.pid]),
      });
    }),
});
