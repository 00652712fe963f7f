// The user's uncommitted work is uncommitted in the sandbox too, so `git checkout .`, `git stash` or `git clean` wipes it
// there. Applying that would wipe their only copy.
import { ObjectStore } from "../git/object-store.ts";
import { diffTrees, MODE } from "../git/objects.ts";
import { formatOf } from "../git/repository.ts";
import { type Git, gitFields, runGit } from "../git/run.ts";
import { foldersOf, within } from "../tree/paths.ts";

const PATHS_AT_ONCE = 500;
const MAX_READ_FILES = 100;

type Commits = Record<"head" | "base" | "result", string>;

/** Those of the paths in which a commit differs from `head`. A checkout may convert line endings. */
async function differing(git: Git, head: string, commit: string, paths: string[]): Promise<Set<string>> {
  const flags = ["diff-tree", "-r", "-z", "--numstat", "--ignore-cr-at-eol"];
  const found = new Set<string>();
  for (let at = 0; at < paths.length; at += PATHS_AT_ONCE) {
    const some = paths.slice(at, at + PATHS_AT_ONCE).filter((path) => path.isWellFormed());
    for (const field of some.length > 0 ? await gitFields(git, [...flags, head, commit, "--", ...some]) : [])
      found.add(field.replace(/^\S+\t\S+\t/, ""));
  }
  return found;
}

/** Whether the result reverses every one of the user's edits to a file, though it may have made others. */
async function reversesEdits(git: Git, { head, base, result }: Commits, path: string): Promise<boolean> {
  const hunksTo = async (commit: string): Promise<string[]> => {
    const patch = await runGit(git, ["diff-tree", "-p", "-U0", "--ignore-cr-at-eol", base, commit, "--", path]);
    return patch
      .split(/^@@ (?=-)/m)
      .slice(1)
      .map((hunk) => hunk.replace(/ \+.*/, "").trim());
  };
  const [reversal, made] = await Promise.all([hunksTo(head), hunksTo(result)]);
  return reversal.length > 0 && reversal.every((hunk) => made.includes(hunk));
}

/** What the work would take from the user. Deleting some untracked files is ordinary work, but not all. */
export async function findLosses(
  git: Git,
  commits: Commits,
  files: { path: string; oldPath?: string; status: string }[],
): Promise<{ discarded?: string[]; removedSubmodules?: string[] }> {
  const { head, base, result } = commits;
  const gone = files.flatMap(({ path, oldPath, status }) => oldPath ?? (status === "deleted" ? path : []));
  const paths = files.filter(({ status }) => status === "modified" || status === "deleted").map(({ path }) => path);
  await using objects = new ObjectStore(git, formatOf(base));
  const find = async (commit: string, path: string) => objects.find((await objects.readCommit(commit)).tree, path);
  const submodules: string[] = [];
  for (const folder of foldersOf(gone))
    if ((await find(head, folder))?.mode === MODE.submodule) submodules.push(folder);
  const removed: string[] = [];
  for (const folder of submodules) if (!(await find(result, folder))) removed.push(folder);

  const isInSubmodule = within(submodules);
  const uncommitted = [...(await differing(git, head, base, paths))].filter((path) => !isInSubmodule(path));
  const kept = await differing(git, head, result, uncommitted);
  const deleted = new Set(gone);
  const [edited, untracked]: [string[], string[]] = [[], []];
  let read = 0;
  for (const path of uncommitted) {
    if (deleted.has(path)) ((await find(head, path)) ? edited : untracked).push(path);
    else if (!kept.has(path) || (read++ < MAX_READ_FILES && (await reversesEdits(git, commits, path))))
      edited.push(path);
  }
  const isCleaned = async (): Promise<boolean> =>
    untracked.length > 1 &&
    untracked.length === (await diffTrees(git, head, base)).filter(({ before }) => !before).length;
  const discarded = edited.length > 0 || (await isCleaned()) ? [...edited, ...untracked].sort() : undefined;
  return { discarded, removedSubmodules: removed.length > 0 ? removed : undefined };
}
