// Deleting what belongs to a run that has stopped.

import type { Context } from "../engine/engine.ts";
import { deleteSandbox } from "../engine/sandboxes/operations.ts";
import { runFolder } from "./records.ts";

/** A sandbox in which a later run has worked is handed over to that run, and stays. */
export async function removeRunData(context: Context, id: string): Promise<void> {
  const { store, ledger, home } = context;
  for (const sandbox of store.sandboxes.where("runId", id)) {
    const isAnother = (runId?: string): boolean => runId !== undefined && runId !== id && store.runs.has(runId);
    const laterTurn = store.executions.where("sandboxId", sandbox.id).findLast(({ runId }) => isAnother(runId));
    if (laterTurn) store.sandboxes.update(sandbox.id, { runId: laterTurn.runId });
    else await deleteSandbox(context, sandbox, "its run was deleted");
  }
  const folder = runFolder(home, id);
  store.transaction(() => {
    store.runs.delete(id);
    store.runResults.deleteWhere("runId", id);
    store.changes.deleteWhere("runId", id);
    if (ledger.has(id)) ledger.delete(id);
    // Recorded so that, after a kill from here on, housekeeping removes the folder.
    store.folders.record(folder);
  });
  await store.folders.remove(folder);
}
