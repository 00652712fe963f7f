// Some files of a result, as changes of their own.
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import { editedCommit } from "../../workspace/changes/edit.ts";
import { compareFiles } from "../../workspace/changes/store.ts";
import { LEFTOVERS_TITLE } from "../../workspace/git/commits.ts";
import { diffTrees } from "../../workspace/git/objects.ts";
import { treeOf } from "../../workspace/git/repository.ts";
import type { ChangesRecord, Store } from "../store/store.ts";

/** `onto` is an earlier result that the user has, to which the part is added. All of the files are the whole itself. */
export async function partOf(
  store: Store,
  whole: ChangesRecord,
  paths: string[],
  onto = whole.changes.base,
): Promise<ChangesRecord> {
  const { snapshot, changes } = whole;
  const git = { gitDir: snapshot.store };
  const wanted = new Set(paths);
  const picked = (await diffTrees(git, onto, changes.result)).filter(({ path }) => wanted.has(path));
  const edits = new Map(picked.map(({ path, after }) => [path, after]));
  const result = await editedCommit(snapshot, onto, edits, LEFTOVERS_TITLE);
  if ((await treeOf(git, result)) === (await treeOf(git, changes.result))) return whole;
  const stray = (await diffTrees(git, onto, result)).find(({ path }) => !wanted.has(path));
  if (stray) {
    const cause = "a file and a folder of one name take each other's place";
    throw new TangleError("USAGE", `Those files cannot be taken without ${stray.path}`, { cause });
  }
  const compared = await compareFiles(snapshot, result);
  const isListed = (path: string): boolean => compared.files.some((file) => file.path === path);
  const [untracked, discarded] = [changes.untracked?.filter(isListed), changes.discarded?.filter(isListed)];
  const part = {
    ...{ ...changes, removedSubmodules: undefined, ...compared, id: newId("chg"), result, commits: 0 },
    ...{ untracked, discarded: discarded?.length ? discarded : undefined },
  };
  return store.changes.put({ ...whole, id: part.id, changes: part, head: undefined, taken: false, partOf: whole.id });
}
