import { TangleError } from "../../base/errors.ts";
import { shellJoin } from "../../base/shell.ts";
import { command } from "../../cli/command.ts";
import { confirm } from "../../cli/confirm.ts";
import { status } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import { connect } from "../../client/client.ts";
import { getRun } from "../../client/runs.ts";

export default command({
  details: [
    "Its sandboxes, results and log go with it, applied or not, and a run that is going on is cancelled. Its usage is kept. It asks first; a script has to pass `--force`.",
  ],
  args: { run: { description: "The ids or names of runs", rest: true } },
  flags: { force: { type: "boolean", short: "f", description: "Do not ask" } },
  examples: ["tangle runs delete 4f9a", "tangle runs delete nightly --force"],
  async run({ args, flags, ...context }) {
    const client = connect(context);
    // All are looked up first, so that a mistyped name deletes nothing.
    const found = await Promise.all(args.run.map((run) => getRun(client, run)));
    const ids = [...new Set(found.map(({ id }) => id))];
    const unattended = { what: "Deleting needs --force", fix: `tangle runs delete ${shellJoin(args.run)} --force` };
    if (!flags.force && !(await confirm(`Delete ${ids.join(", ")}, with any unapplied work?`, unattended))) {
      throw new TangleError("CANCELLED", "Nothing was deleted");
    }
    for (const id of ids) {
      await call(client, "DELETE /v1/runs/{id}", { params: { id } });
      status.success(`Deleted run ${id}`);
    }
    return { data: { deleted: ids } };
  },
});
