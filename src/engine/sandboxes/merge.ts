// Merging saved changes, outside any sandbox.
import type { Changes } from "../../api/changes.ts";
import { newId } from "../../base/ids.ts";
import { mergeCommits } from "../../workspace/changes/merge.ts";
import { outlineOf } from "../../workspace/changes/store.ts";
import type { Engine } from "../engine.ts";
import { describeChanges, findChanges, resultOn, staysInOutline } from "../store/changes.ts";

export interface Merge {
  /** With conflicts, it holds markers in text files and the incoming side of anything else. */
  changes: Changes;
  conflicts: string[];
}

/** Adds what was done between `from` and `to`, both ids of changes. The result is kept with the changes `intoId`. */
export async function mergeChanges(
  engine: Pick<Engine, "store">,
  intoId: string,
  { from, to, message }: { from: string; to: string; message: string },
): Promise<Merge> {
  const into = findChanges(engine, intoId);
  const { snapshot, sandboxId, runId, isCheckpoint, changes: ours } = into;
  const [ancestor, theirs] = [resultOn(engine, snapshot, from), resultOn(engine, snapshot, to)];
  const { commit, conflicts } = await mergeCommits(snapshot, { ours: ours.result, ancestor, theirs }, message);
  if (commit === ours.result) return { changes: ours, conflicts };
  const changes = { ...outlineOf(snapshot, commit), id: newId("chg") };
  const outline = { id: changes.id, sandboxId, runId, isCheckpoint, snapshot, changes, isOutline: true };
  engine.store.changes.put(outline);
  return { changes: staysInOutline(into) ? changes : (await describeChanges(engine, changes.id)).changes, conflicts };
}
