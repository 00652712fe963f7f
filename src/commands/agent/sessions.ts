import type { SessionSummary } from "../../api/terminal.ts";
import { formatCost } from "../../cli/format.ts";
import { listing } from "../../cli/progress.ts";
import { listSessions } from "../../client/terminals.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";

function row({ sessionId, kind, harness, state, viewers, costUsd }: SessionSummary): string[] {
  const watched = viewers ? `${state}, ${viewers} attached` : state;
  return [sessionId, kind, harness ?? "-", watched, harness ? formatCost(costUsd) : "-"];
}

export default clientCommand({
  details:
    "The kind and state are those of a session's latest turn or terminal. Shells are listed while they run. `--json` prints an array, with the link of each running terminal.",
  args: { box: BOX },
  examples: ["tangle agent sessions my-box"],
  async run({ args, client }) {
    const sessions = await listSessions(client, args.box);
    const hint = `No sessions. Start one with: tangle agent prompt ${args.box} "<prompt>"`;
    return listing(sessions, ["SESSION", "KIND", "HARNESS", "STATE", "COST"], sessions.map(row), hint);
  },
});
