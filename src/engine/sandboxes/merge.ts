// Merging saved changes, outside any sandbox.
import type { Changes } from "../../api/changes.ts";
import { newId } from "../../base/ids.ts";
import { mergeCommits } from "../../workspace/changes/merge.ts";
import { packFor, receiveChanges } from "../../workspace/changes/store.ts";
import type { Engine } from "../engine.ts";
import { findChanges, resultOn } from "../store/changes.ts";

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
  const { snapshot, sandboxId, runId, isCheckpoint, changes: ours } = findChanges(engine, intoId);
  const [ancestor, theirs] = [resultOn(engine, snapshot, from), resultOn(engine, snapshot, to)];
  const { commit, conflicts } = await mergeCommits(snapshot, { ours: ours.result, ancestor, theirs }, message);
  if (commit === ours.result) return { changes: ours, conflicts };
  const received = await receiveChanges(snapshot, { result: commit, head: commit, pack: packFor(snapshot, commit) });
  const changes = { ...received, id: newId("chg") };
  engine.store.changes.put({ id: changes.id, sandboxId, runId, isCheckpoint, snapshot, changes });
  return { changes, conflicts };
}
