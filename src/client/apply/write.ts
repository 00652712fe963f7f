// Changes the user's files by renames alone, each of which can be undone.
import * as fs from "node:fs";
import { join } from "node:path";
import { messageOf, TangleError } from "../../contract/errors.ts";
import { type Edits, editIndex } from "../../contract/git/objects.ts";
import { type Repository, withEnv } from "../../contract/git/repository.ts";
import { runGit } from "../../contract/git/run.ts";
import { ancestorsOf, foldersOf, namePaths, onDisk, parentOf } from "../../contract/tree/paths.ts";
import { removeTree } from "../../contract/tree/remove.ts";
import { namesIn, statAt } from "../../contract/tree/walk.ts";

type Undo = (() => void)[];

/** `existing` are the paths at which the user has a file now. */
export async function writeEdits(git: Repository, root: string, edits: Edits, existing: Set<string>): Promise<void> {
  const undo: Undo = [];
  let stage: string | undefined;
  try {
    // Inside the target, because a rename cannot cross file systems.
    stage = fs.mkdtempSync(join(root, ".tangle-apply-"));
    await checkOut(git, edits, join(stage, "new"));
    swapIn(root, stage, edits, existing, undo);
  } catch (thrown) {
    if (!rollBack(undo)) {
      const nextStep = `Your earlier files are in ${stage}/old; move them back.`;
      throw new TangleError("INTERNAL", "Applying failed and could not be undone", {
        cause: messageOf(thrown),
        nextStep,
      });
    }
    if (stage) await removeTree(stage);
    if (thrown instanceof TangleError || git.signal?.aborted) throw thrown;
    throw new TangleError("APPLY_CONFLICT", "Nothing was applied, because a file could not be written", {
      cause: messageOf(thrown),
      nextStep: "Check the folder's permissions and free space, or apply with --branch <name>.",
    });
  }
  await removeTree(stage);
  removeEmptiedFolders(
    root,
    [...edits.keys()].filter((path) => !edits.get(path)),
  );
}

/** Git writes the files, so that line endings follow .gitattributes. */
async function checkOut(repository: Repository, edits: Edits, into: string): Promise<void> {
  const anyId = [...edits.values()].find(Boolean)?.id;
  if (!anyId) return;
  const git = withEnv(repository, { GIT_INDEX_FILE: join(repository.gitDir, "new-index") });
  await editIndex(git, edits, anyId);
  await runGit(git, ["checkout-index", "--all", `--prefix=${into}/`]);
}

/** Synchronous, so that Ctrl-C is handled before it or after it. */
function swapIn(root: string, stage: string, edits: Edits, existing: Set<string>, undo: Undo): void {
  const move = (from: fs.PathLike, to: fs.PathLike): void => {
    fs.renameSync(from, to);
    undo.push(() => fs.renameSync(to, from));
  };
  const setAside = (path: string, under: string): void => {
    fs.mkdirSync(onDisk(stage, parentOf(`${under}/${path}`)), { recursive: true });
    move(onDisk(root, path), onDisk(stage, `${under}/${path}`));
  };

  for (const path of edits.keys()) if (existing.has(path)) setAside(path, "old");
  for (const [path, version] of edits) {
    if (!version) continue;
    for (const folder of ancestorsOf(path)) {
      const stats = statAt(root, folder);
      if (stats?.isDirectory()) continue;
      fs.mkdirSync(onDisk(root, folder));
      undo.push(() => fs.rmdirSync(onDisk(root, folder)));
    }
    if (statAt(root, path)) {
      // Only a folder emptied above may be here. Anything else differs in case alone, or has just appeared.
      if (!holdsNoFile(root, path)) throw new Error(`${namePaths([path])} is in the way.`);
      setAside(path, "emptied");
    }
    const staged = onDisk(stage, `new/${path}`);
    if (existing.has(path)) inheritAccess(staged, statAt(stage, `old/${path}`));
    move(staged, onDisk(root, path));
  }
}

function holdsNoFile(root: string, path: string): boolean {
  const isFolder = statAt(root, path)?.isDirectory() === true;
  return isFolder && namesIn(root, path).every((name) => holdsNoFile(root, `${path}/${name}`));
}

/** Git knows only whether a file is executable. A private file stays private, and its owner's. */
function inheritAccess(staged: fs.PathLike, old: fs.Stats | undefined): void {
  const fresh = fs.lstatSync(staged);
  if (!old?.isFile() || !fresh.isFile()) return;
  if (process.getuid?.() === 0) fs.lchownSync(staged, old.uid, old.gid);
  const execute = fresh.mode & 0o100 ? old.mode & 0o111 || (old.mode & 0o444) >> 2 : 0;
  fs.chmodSync(staged, (old.mode & 0o666) | execute);
}

function rollBack(undo: Undo): boolean {
  try {
    for (const step of undo.reverse()) step();
    return true;
  } catch {
    return false;
  }
}

function removeEmptiedFolders(root: string, deleted: string[]): void {
  const isReal = (folder: string): boolean =>
    [...ancestorsOf(folder), folder].every((at) => statAt(root, at)?.isDirectory());
  for (const folder of [...foldersOf(deleted)].sort((a, b) => b.length - a.length)) {
    try {
      if (isReal(folder)) fs.rmdirSync(onDisk(root, folder));
    } catch {
      // It still holds something.
    }
  }
}
