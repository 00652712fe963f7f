import { TangleError } from "../../base/errors.ts";
import { shellJoin } from "../../base/shell.ts";
import { command } from "../../cli/command.ts";
import { confirm } from "../../cli/confirm.ts";
import { status } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import { getRun } from "../../client/runs.ts";
import { clientForRun, requireGraph } from "./shared/load.ts";

export default command({
  details: ["Their logs, checkpoints and sandboxes go. A run that was rewound from one of them keeps what it needs."],
  args: { runs: { description: "The runs' ids", rest: true } },
  flags: { force: { type: "boolean", short: "f", description: "Do not ask" } },
  examples: ["tangle graph delete run_4f9a01c2d3e5 --force"],
  async run({ args, flags, ...context }) {
    const runs = [...new Set(args.runs)];
    for (const id of runs) {
      const run = requireGraph(await getRun(await clientForRun(context, id), id));
      if (run.status === "running") {
        const advice = { nextStep: "Wait for it to end, or cancel it.", fix: `tangle runs cancel ${run.id}` };
        throw new TangleError("IN_PROGRESS", `Run ${run.id} is going on`, advice);
      }
    }
    const unattended = { what: "Deleting a run needs --force", fix: `tangle graph delete ${shellJoin(runs)} --force` };
    if (!flags.force && !(await confirm(`Delete ${runs.join(", ")}, with any changes not yet applied?`, unattended)))
      return { data: { deleted: [] } };
    for (const id of runs) {
      await call(await clientForRun(context, id), "DELETE /v1/runs/{id}", { params: { id } });
      status.success(`Deleted run ${id}`);
    }
    return { data: { deleted: runs } };
  },
});
