import type { SessionSummary } from "../../api/terminal.ts";
import { command } from "../../cli/command.ts";
import { columns, formatCost } from "../../cli/format.ts";
import { status } from "../../cli/progress.ts";
import { oneLine } from "../../cli/sanitise.ts";
import { STDOUT, styleFor } from "../../cli/terminal.ts";
import { connect } from "../../client/client.ts";
import { listSessions } from "../../client/terminals.ts";
import { BOX } from "../shared/flags.ts";

const HEADINGS = ["SESSION", "KIND", "HARNESS", "STATE", "COST"];

function row({ sessionId, kind, harness, state, viewers, costUsd }: SessionSummary): string[] {
  const watched = viewers ? `${state}, ${viewers} attached` : state;
  return [sessionId, kind, harness ?? "-", watched, harness ? formatCost(costUsd) : "-"].map((cell) => oneLine(cell));
}

export default command({
  details: [
    "The kind and state are those of a session's latest turn or terminal. Shells are listed while they run. `--json` prints an array, with the link of each running terminal.",
  ],
  args: { box: BOX },
  examples: ["tangle agent sessions my-box"],
  async run({ args, ...context }) {
    const sessions = await listSessions(connect(context), args.box);
    if (sessions.length > 0) {
      return { data: sessions, text: columns([HEADINGS.map(styleFor(STDOUT).dim), ...sessions.map(row)]) };
    }
    status.info(`No sessions. Start one with: tangle agent prompt ${args.box} "<prompt>"`);
    return { data: sessions };
  },
});
