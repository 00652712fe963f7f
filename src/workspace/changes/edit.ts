import { join } from "node:path";
import { makeCommit } from "../git/commits.ts";
import { type Edits, editTree } from "../git/objects.ts";
import { treeOf } from "../git/repository.ts";
import type { Snapshot } from "../snapshot/snapshot-types.ts";
import { withTempFolder } from "../tree/remove.ts";

/** A commit on `parent` with these edits, or `parent` itself if they change nothing. */
export async function editedCommit(
  { store }: Snapshot,
  parent: string,
  edits: Edits,
  message: string,
): Promise<string> {
  if (edits.size === 0) return parent;
  return withTempFolder(store, async (temp) => {
    const git = { gitDir: store, env: { GIT_INDEX_FILE: join(temp, "index") } };
    const [tree, before] = await Promise.all([editTree(git, parent, edits), treeOf(git, parent)]);
    return tree === before ? parent : makeCommit(git, { tree, parent, message, timeMs: 0 });
  });
}
