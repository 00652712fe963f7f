import type { LogEntry } from "../../api/run.ts";
import { flag } from "../../cli/flags.ts";
import { writeText } from "../../cli/output.ts";
import { status } from "../../cli/progress.ts";
import { STDOUT } from "../../cli/terminal.ts";
import { type RunWatcher, readLog } from "../../client/runs.ts";
import { clientCommand } from "../shared/command.ts";
import { loadRun, RUN_ARGUMENT } from "../shared/run.ts";
import { createLogReader, viewOf } from "./shared/views.ts";

export default clientCommand({
  details: "Ctrl-C leaves the run going. `--json` prints `{runId, status, events}` at the end.",
  args: { run: RUN_ARGUMENT },
  flags: { follow: flag.boolean("Keep printing until the run stops", { short: "f" }) },
  examples: ["tangle runs logs", "tangle runs logs 4f9a --follow"],
  async run({ args, flags: { follow }, client, style, globals }) {
    const { id, kind } = await loadRun(client, args.run);
    const textOf = createLogReader(await viewOf(kind), style);
    const events: LogEntry[] = [];
    const watcher: RunWatcher = {
      onEvent: (entry) => (globals.json ? events.push(entry) : writeText(STDOUT, textOf(entry))),
      onLost: (message) => status.warn(message),
    };
    const run = await readLog(client, id, { follow }, watcher);
    return { data: { runId: id, status: run.status, events } };
  },
});
