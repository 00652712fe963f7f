// Deleting what belongs to a run that has stopped.
import type { Context } from "../engine/engine.ts";
import { runFolder } from "./records.ts";

/** A sandbox in which a later run has worked goes with that run instead. */
export async function removeRunData({ store, pool, turns, ledger, caller, home }: Context, id: string): Promise<void> {
  for (const sandbox of store.sandboxes.where("runId", id)) {
    const isAnother = (runId?: string): boolean => runId !== undefined && runId !== id && store.runs.has(runId);
    const heir = store.executions.where("sandboxId", sandbox.id).findLast(({ runId }) => isAnother(runId));
    if (heir) store.sandboxes.update(sandbox.id, { runId: heir.runId });
    else {
      await turns.cancel(sandbox.id, "its run was deleted");
      await pool.remove(sandbox, caller);
    }
  }
  const folder = runFolder(home, id);
  store.transaction(() => {
    store.runs.delete(id);
    store.runResults.deleteWhere("runId", id);
    store.changes.deleteWhere("runId", id);
    if (ledger.has(id)) ledger.delete(id);
    // From here on a kill leaves the folder to the next tidying.
    store.folders.record(folder);
  });
  await store.folders.remove(folder);
}
