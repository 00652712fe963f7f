import { TangleError } from "../../base/errors.ts";
import { compareFiles, countCommits } from "../../workspace/changes/store.ts";
import type { Snapshot } from "../../workspace/snapshot/snapshot-types.ts";
import type { Engine } from "../engine.ts";
import type { ChangesRecord } from "./store.ts";

/** The sandbox that did the work, also for changes that its run has taken over. */
export const sandboxOfWork = ({ madeIn, sandboxId }: ChangesRecord): string => madeIn ?? sandboxId;

export function findChanges({ store }: Pick<Engine, "store">, id: string): ChangesRecord {
  const record = store.changes.get(id);
  if (!record) throw new TangleError("NOT_FOUND", `There are no changes ${id}`);
  return record;
}

/** The commit that the changes lead to. They must have been made on this snapshot. */
export function resultOn(engine: Pick<Engine, "store">, { store, base }: Snapshot, id: string): string {
  const { snapshot, changes } = findChanges(engine, id);
  if (snapshot.store === store && snapshot.base === base) return changes.result;
  throw new TangleError("CONFLICT", `Changes ${id} were made on another snapshot`);
}

/** Up to this many, a graph's checkpoint lists its files at once. */
const MAX_EAGER_FILES = 20;

/** Whether the checkpoint that follows this one is stored in outline. Listing all files at every step would be quadratic. */
export const staysInOutline = ({ isCheckpoint, isOutline, changes }: ChangesRecord): boolean =>
  Boolean(isCheckpoint && (isOutline || changes.files.length > MAX_EAGER_FILES));

/** The changes with their files, which are compared now if they were stored in outline. */
export async function describeChanges(engine: Pick<Engine, "store">, id: string): Promise<ChangesRecord> {
  const record = findChanges(engine, id);
  if (!record.isOutline) return record;
  const { snapshot, changes, head = changes.result } = record;
  const { base, result } = changes;
  const [files, commits] = await Promise.all([
    compareFiles(snapshot, result),
    result === base ? 0 : countCommits({ gitDir: snapshot.store }, base, { result, head }),
  ]);
  engine.store.changes.update(id, { isOutline: undefined, changes: { ...changes, ...files, commits } });
  return findChanges(engine, id);
}
