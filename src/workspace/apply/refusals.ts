// When not to write to the user's files, unless they insist.
import { join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { shellJoin } from "../../base/shell.ts";
import type { ChangeSet } from "../changes/store.ts";
import { isRegular, listTree } from "../git/objects.ts";
import { operationInProgress } from "../git/operation.ts";
import type { FoundRepository } from "../git/repository.ts";
import { type Git, gitFields, tryGit } from "../git/run.ts";
import { foldersOf, namePaths, parentOf } from "../tree/paths.ts";
import { statAt } from "../tree/walk.ts";
import type { Contents } from "./contents.ts";
import { TargetFiles } from "./target-files.ts";

const SAMPLE_SIZE = 40;

async function operationIn(git: Git): Promise<string | undefined> {
  const [gitDir, unmerged] = await Promise.all([
    tryGit(git, ["rev-parse", "--absolute-git-dir"]),
    tryGit(git, ["ls-files", "--unmerged"]),
  ]);
  return (gitDir && operationInProgress(gitDir)) ?? (unmerged ? "merge" : undefined);
}

/** Aborting the operation would wipe what we wrote, and finishing it would commit that. Submodules count too. */
export async function refuseDuringGitOperation(
  root: string,
  repository: FoundRepository | undefined,
  paths: Iterable<string>,
): Promise<void> {
  const nested = [...foldersOf(paths)].filter((folder) => statAt(root, `${folder}/.git`));
  const workTrees = [repository?.git.workTree ?? [], nested.map((folder) => join(root, folder))].flat();
  for (const workTree of workTrees) {
    const operation = await operationIn({ gitDir: join(workTree, ".git"), workTree });
    if (!operation) continue;
    const what = `Nothing was changed, because a ${operation} is in progress in ${workTree}`;
    throw new TangleError("APPLY_REFUSED", what, {
      cause: "these changes would become part of it, or be lost if you abort it",
      nextStep: "Finish or abort it and try again, or pass --force.",
      details: { reason: "git-operation" },
    });
  }
}

/** A file that a sparse checkout keeps off the disk would otherwise pass for one that the user deleted. */
export async function refuseOutsideSparseCheckout(
  root: string,
  repository: FoundRepository | undefined,
  conflicts: string[],
): Promise<void> {
  const absent = new Set(
    conflicts.filter((path) => !statAt(root, path)).map((path) => `S ${repository?.prefix}${path}`),
  );
  if (!repository || absent.size === 0) return;
  const files = (await gitFields(repository.git, ["ls-files", "-t", "-z"]))
    .filter((entry) => absent.has(entry))
    .map((entry) => entry.slice(2));
  if (files.length === 0) return;
  throw new TangleError(
    "APPLY_REFUSED",
    `Nothing was applied, because your sparse checkout leaves out ${namePaths(files)}`,
    {
      nextStep: "Add that to the checkout and apply again, or apply with --branch <name>.",
      fix: `git sparse-checkout add -- ${shellJoin([...new Set(files.map((path) => parentOf(path) || path))])}`,
      details: { reason: "sparse-checkout", files },
    },
  );
}

/** For a copy with another history or none. Unrelated projects share names such as README.md, but little content. */
async function hasMostFiles(
  contents: Contents,
  root: string,
  { base, result, applied = base }: ChangeSet,
  needsEqual: boolean,
): Promise<boolean> {
  const [atBase, ...later] = await Promise.all([base, applied, result].map((commit) => listTree(contents.git, commit)));
  const kept = [...(atBase ?? [])].filter(([path, one]) => isRegular(one) && later.every((tree) => tree.has(path)));
  const sample = kept.filter((_, index) => index % Math.ceil(kept.length / SAMPLE_SIZE) === 0);
  const target = new TargetFiles(root);
  const present = sample.filter(([path]) => target.stat(path)?.isFile());
  if (present.length * 2 < sample.length) return false;
  if (sample.length === 0 || (!needsEqual && sample.length < 4)) return true;
  const idsOf = (path: string): unknown[] => [atBase, ...later].map((tree) => tree?.get(path)?.id);
  const equal = present.filter(([path]) => idsOf(path).includes(contents.idOf(root, path)));
  return equal.length * (needsEqual ? 2 : 4) >= sample.length;
}

export async function refuseOtherProject(
  contents: Contents,
  root: string,
  repository: FoundRepository | undefined,
  changes: ChangeSet,
): Promise<void> {
  const { origin } = changes;
  const isSameFolder = repository && repository.prefix === origin?.prefix;
  if (isSameFolder && (await tryGit(repository.git, ["merge-base", "HEAD", origin.commit])) !== undefined) return;
  if (await hasMostFiles(contents, root, changes, Boolean(repository && origin))) return;
  const what = `Nothing was applied, because ${root} is not the project that the work was done on`;
  throw new TangleError("APPLY_REFUSED", what, {
    cause: "it shares no history with that one, and most of its files are missing or differ",
    nextStep: "Name the project's folder with --to <dir>, or pass --force to apply here.",
    details: { reason: "other-project" },
  });
}
