import { TangleError } from "../../base/errors.ts";
import { shellJoin } from "../../base/shell.ts";
import { confirm } from "../../cli/ask.ts";
import { command } from "../../cli/command.ts";
import { status } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import type { Client } from "../../client/client.ts";
import { getRun } from "../../client/runs.ts";
import { FORCE } from "../shared/flags.ts";
import { clientForRun, requireGraph } from "./shared/load.ts";

export default command({
  details: ["Their logs, checkpoints and sandboxes go. A run that was rewound from one of them keeps what it needs."],
  args: { runs: { description: "The runs' ids or names", rest: true } },
  flags: { force: FORCE },
  examples: ["tangle graph delete run_4f9a01c2d3e5 --force"],
  async run({ args, flags, ...context }) {
    // By full id, since a name and the start of an id may mean the same run.
    const clients = new Map<string, Client>();
    for (const typed of args.runs) {
      const client = await clientForRun(context, typed);
      const run = requireGraph(await getRun(client, typed));
      clients.set(run.id, client);
      if (run.status === "running") {
        const advice = { nextStep: "Wait for it to end, or cancel it.", fix: `tangle runs cancel ${run.id}` };
        throw new TangleError("IN_PROGRESS", `Run ${run.id} is going on`, advice);
      }
    }
    const runs = [...clients.keys()];
    const unattended = { what: "Deleting a run needs --force", fix: `tangle graph delete ${shellJoin(runs)} --force` };
    if (!flags.force && !(await confirm(`Delete ${runs.join(", ")}, with any changes not yet applied?`, unattended)))
      return { data: { deleted: [] } };
    for (const [id, client] of clients) {
      await call(client, "DELETE /v1/runs/{id}", { params: { id } });
      status.success(`Deleted run ${id}`);
    }
    return { data: { deleted: runs } };
  },
});
