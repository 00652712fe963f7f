// What the engine knows about applying changes: whether they are finished, and whether the user has them.
import type { Changes } from "../../api/changes.ts";
import { sandboxOfWork } from "../store/changes.ts";
import type { RunResultRecord } from "../store/runs.ts";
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
export function currentChanges(store: Store, record: ChangesRecord): Changes {
  const { sandboxId, isStep, changes, partOf = changes.id } = record;
  const owner = ownerOf(store, record);
  const midTurn = changes.midTurn || (!isStep && isMidTurn(store, sandboxId)) || undefined;
  const applied = owner ? owner.applied : store.changes.get(partOf)?.appliedPart;
  const builtOn = store.sandboxes.get(sandboxId)?.inherited?.builtOn;
  const earlier = builtOn && store.sandboxes.get(builtOn.sandboxId);
  const undoneRunId = earlier && earlier.applied !== builtOn.applied ? builtOn.runId : undefined;
  return { ...changes, workId: owner ? sandboxId : partOf, applied, midTurn, undoneRunId };
}

const ownerOf = (store: Store, { sandboxId, runId, isCheckpoint }: ChangesRecord): { applied?: string } | undefined =>
  isCheckpoint && runId ? store.runs.get(runId) : store.sandboxes.get(sandboxId);

function setApplied(store: Store, record: ChangesRecord, applied?: string): void {
  const { sandboxId, runId, isCheckpoint, id, partOf } = record;
  if (!ownerOf(store, record)) store.changes.update(partOf ?? id, { appliedPart: partOf && applied });
  else if (isCheckpoint && runId) store.runs.update(runId, { applied });
  else store.sandboxes.update(sandboxId, { applied });
}

/** `partId` is set unless the changes are the whole of that result. */
type Mark = (partId: string | undefined, result: RunResultRecord) => Partial<RunResultRecord>;

/** Marks every result with this commit, those of the sandbox that have no saved changes yet, and those that a step led to. */
function markResults(store: Store, record: ChangesRecord, mark: Mark): void {
  const { runResults } = store;
  const { sandboxId, runId = "", changes, isStep } = store.changes.get(record.partOf ?? "") ?? record;
  const unsaved = runResults.where("sandboxId", sandboxId).filter(({ changesId }) => !changesId && !isStep);
  const same = [...runResults.where("commitId", changes.result), ...unsaved];
  for (const result of same) runResults.update(result.id, mark(record.partOf && record.id, result));
  if (!isStep || same.length > 0) return;
  for (const result of runResults.where("runId", runId)) {
    const saved = store.changes.get(result.changesId ?? "");
    if (saved && sandboxOfWork(saved) === sandboxId) runResults.update(result.id, mark(record.id, result));
  }
}

/** A branch leaves the working tree as it was. */
export function markBranched(store: Store, record: ChangesRecord, branch: ChangesRecord["branch"]): void {
  store.transaction(() => {
    store.changes.update(record.id, { taken: true, branch });
    markResults(store, record, (partId, before) => {
      const onBranch = { name: branch?.name, partId };
      // A part that is in the user's files is still to be verified. One on a branch has been overtaken.
      const inFiles = before.partId === before.onBranch?.partId ? undefined : before.partId;
      return partId ? { onBranch, partId } : { onBranch, applied: true, partId: inFiles };
    });
  });
}

export function markApplied(store: Store, record: ChangesRecord): void {
  store.transaction(() => {
    store.changes.update(record.id, { taken: true });
    markResults(store, record, (partId) => (partId ? { partId } : { applied: true, partId }));
    setApplied(store, record, record.changes.result);
  });
}

/** After an undo the sandbox may hold the only copy again, so `prune` has to keep it. */
export function markUnapplied(store: Store, record: ChangesRecord, earlier: string | undefined): void {
  const { sandboxId, changes } = record;
  const saved = store.changes.where("sandboxId", sandboxId);
  const before = earlier === changes.result ? undefined : earlier;
  const part = saved.findLast((one) => one.partOf && one.changes.result === before);
  store.transaction(() => {
    for (const { id } of saved.filter((one) => one.changes.result === changes.result))
      store.changes.update(id, { taken: false });
    markResults(store, record, (_, { commitId, onBranch }) => {
      const isWhole = before !== undefined && before === commitId;
      const step = saved.findLast((one) => one.isStep && one.changes.result === before && !isWhole);
      return { applied: isWhole, partId: (part ?? step)?.id ?? onBranch?.partId };
    });
    setApplied(store, part ?? record, before);
  });
}
