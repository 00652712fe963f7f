// What the engine knows about applying changes: whether they are finished, and whether the user has them.
import type { Changes } from "../../api/changes.ts";
import type { ChangesRecord, Store } from "../store/store.ts";
import { liveAgents } from "../terminals/index.ts";

/** A turn whose agent has answered is only being checked, in another sandbox. */
export const isMidTurn = ({ executions }: Store, sandboxId: string): boolean =>
  executions.where("status", "running").some((one) => one.sandboxId === sandboxId && !one.answered && !one.terminal);

/** An agent's own interface stays open between turns. May take a few seconds to tell. */
export async function isBusyInTerminal(sandboxId: string): Promise<boolean> {
  const drawing = await Promise.all(liveAgents(sandboxId).map(({ console }) => console.keepsDrawing()));
  return drawing.includes(true);
}

/** The stored changes, updated with what has been applied since and whether a turn is running now. */
export function currentChanges(
  store: Store,
  { sandboxId, runId, isCheckpoint, isStep, changes }: ChangesRecord,
): Changes {
  const owner = isCheckpoint && runId ? store.runs.get(runId) : store.sandboxes.get(sandboxId);
  const midTurn = changes.midTurn || (!isStep && isMidTurn(store, sandboxId)) || undefined;
  return { ...changes, workId: owner ? sandboxId : changes.id, applied: owner?.applied, midTurn };
}

function setApplied(store: Store, { sandboxId, runId, isCheckpoint }: ChangesRecord, applied?: string): void {
  if (isCheckpoint && runId) store.runs.update(runId, { applied });
  else store.sandboxes.update(sandboxId, { applied });
}

/** Marks every result with this commit, and those of the sandbox that have no saved changes yet. */
function markResults({ runResults }: Store, { sandboxId, changes, isStep }: ChangesRecord, applied: boolean): void {
  const unsaved = runResults.where("sandboxId", sandboxId).filter(({ changesId }) => !changesId && !isStep);
  for (const { id } of [...runResults.where("commitId", changes.result), ...unsaved])
    runResults.update(id, { applied });
}

export function markApplied(store: Store, record: ChangesRecord, asBranch: boolean): void {
  const { id, changes } = record;
  store.transaction(() => {
    store.changes.update(id, { taken: true });
    markResults(store, record, true);
    // A branch leaves the working tree as it was.
    if (!asBranch) setApplied(store, record, changes.result);
  });
}

/** After an undo the sandbox may hold the only copy again, so `prune` has to keep it. */
export function markUnapplied(store: Store, record: ChangesRecord, earlier: string | undefined): void {
  const { sandboxId, changes } = record;
  const copies = store.changes.where("sandboxId", sandboxId).filter((one) => one.changes.result === changes.result);
  store.transaction(() => {
    for (const { id } of copies) store.changes.update(id, { taken: false });
    markResults(store, record, false);
    setApplied(store, record, earlier === changes.result ? undefined : earlier);
  });
}
