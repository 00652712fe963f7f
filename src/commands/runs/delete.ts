import { confirmDeletion } from "../../cli/ask.ts";
import { status } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import { getRun } from "../../client/runs.ts";
import { clientCommand } from "../shared/command.ts";
import { FORCE } from "../shared/flags.ts";

export default clientCommand({
  details:
    "Its sandboxes, results and log go with it, applied or not, and a run that is going on is cancelled. Its usage is kept. It asks first; a script has to pass `--force`.",
  args: { run: { description: "The ids or names of runs", rest: true } },
  flags: { force: FORCE },
  examples: ["tangle runs delete 4f9a", "tangle runs delete nightly --force"],
  async run({ args, flags, client }) {
    // All are looked up first, so that a mistyped name deletes nothing.
    const found = await Promise.all(args.run.map((run) => getRun(client, run)));
    const ids = [...new Set(found.map(({ id }) => id))];
    const question = `Delete ${ids.join(", ")}, with any unapplied work?`;
    if (!flags.force) await confirmDeletion(question, ["runs", "delete", ...args.run]);
    for (const id of ids) {
      await call(client, "DELETE /v1/runs/{id}", { params: { id } });
      status.success(`Deleted run ${id}`);
    }
    return { data: { deleted: ids } };
  },
});
