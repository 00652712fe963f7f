import type { FleetEvent, FleetRun } from "../../../api/fleet-run.ts";
import { EXIT } from "../../../cli/errors.ts";
import { oneLine } from "../../../cli/sanitise.ts";
import { runText, startedText } from "../../../cli/views/fleet.ts";
import type { RunView } from "../../../cli/views/run-view.ts";

export default {
  logReader:
    ({ cyan, green, red }) =>
    ({ event, data }) => {
      if (event === "fleet.started") return `${cyan("•")} ${oneLine(startedText(data))}\n`;
      if (event !== "agent.finished") return undefined;
      const mark = data.status === "completed" ? green("✓") : red("✗");
      return `${mark} ${oneLine(`${data.agentId} ${data.status}${data.error ? `: ${data.error}` : ""}`)}\n`;
    },

  report: (run) => (run.results.length > 0 ? runText(run) : ""),

  // Whatever stopped an agent, the run exits 1. Only a fleet that could not be made has its error's own code.
  exitCode: ({ results }) => (results.some(({ errorCode }) => errorCode) ? EXIT.failure : undefined),
} satisfies RunView<FleetEvent, FleetRun>;
