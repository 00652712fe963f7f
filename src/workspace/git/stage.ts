import { foldersOf } from "../tree/paths.ts";
import type { TreeEntry } from "../tree/walk.ts";
import { type Edits, editIndex, listIndex, MODE } from "./objects.ts";
import { asFields, type Git, runGit } from "./run.ts";

/** Compares a file with its index entry by size and mtime alone, which an overlay or a copy keeps. */
export const PORTABLE_INDEX_CONFIG = ["[core]", "\tcheckStat = minimal", "\ttrustctime = false"];

const MAX_LOOSE_OBJECTS = 200;

/** Git streams big files into one pack, which is much quicker than a file for each. Before 2.37 it made a pack for each. */
async function treatingAllAsBig(git: Git): Promise<string[]> {
  const [version = "0"] = /\d+\.\d+/.exec(await runGit(git, ["version"])) ?? [];
  return Bun.semver.order(`${version}.0`, "2.37.0") >= 0 ? ["-c", "core.bigFileThreshold=1"] : [];
}

export async function addToIndex(git: Git, paths: readonly string[], settings: string[] = []): Promise<void> {
  await runGit(git, [...settings, "update-index", "--add", "--remove", "--replace", "-z", "--stdin"], asFields(paths));
}

/**
 * Makes the index hold exactly `files`, and submodules that are not checked out, and returns its tree.
 * A file that `isSuspect` is read even if its size and mtime are as the index remembers. One of the `unread` paths stays
 * as the index has it.
 */
export async function stageFiles(
  git: Git,
  files: readonly TreeEntry[],
  isSuspect: (file: TreeEntry) => boolean = () => false,
  unread: ReadonlySet<string> = new Set(),
): Promise<string> {
  const present = new Map(files.map((file) => [file.path, file]));
  const folders = foldersOf(present.keys());
  const edits: Edits = new Map();
  let anyId = "";
  for (const [path, version] of await listIndex(git)) {
    const file = present.get(path);
    anyId = version.id;
    if (unread.has(path)) continue;
    // Entering the same version again makes git forget the file's size and times.
    if (file && isSuspect(file)) edits.set(path, version);
    else if (!file && (version.mode !== MODE.submodule || folders.has(path))) edits.set(path, undefined);
  }
  await editIndex(git, edits, anyId);
  // Adding an unchanged file would touch the pack that has it, and an overlay would then copy that whole pack.
  await runGit(git, ["update-index", "-q", "--ignore-submodules", "--refresh"]);
  await addToIndex(
    git,
    [...present.keys()].filter((path) => !unread.has(path)),
    edits.size > MAX_LOOSE_OBJECTS ? await treatingAllAsBig(git) : [],
  );
  return runGit(git, ["write-tree"]);
}
