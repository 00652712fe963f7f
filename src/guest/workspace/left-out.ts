// All the work that is in the agent's repository and not in a capture.
import { join } from "node:path";
import { MODE, type PathChange, pathsWithMode, type Version } from "../../workspace/git/objects.ts";
import type { Git } from "../../workspace/git/run.ts";
import { type CaptureRequest, type LeftOut, MAX_LEFT_OUT } from "../../workspace/git/transfer.ts";
import { foldersOf, within } from "../../workspace/tree/paths.ts";
import { changedSince } from "../../workspace/tree/stamp.ts";
import { statAt } from "../../workspace/tree/walk.ts";
import { stagedOnly } from "./agent-index.ts";
import { countStashes, unfinishedOperation } from "./agent-refs.ts";
import { hasOutputName, hasToolName } from "./generated.ts";
import { findFilesInGitFolder, findHiddenFiles } from "./hidden-files.ts";
import { holdsOwnWork, type NestedRepository } from "./nested-repositories.ts";
import { findStrayCommits } from "./stray-commits.ts";
import { saveWorktrees, type Worktree } from "./worktrees.ts";

interface Captured {
  tree: string;
  paths: string[];
  inBase: Map<string, Version>;
  worktrees: Worktree[];
  /** What the agent's index has that its HEAD has not. */
  staged: PathChange[];
  isUnwanted(path: string): boolean;
}

async function findFiles(request: CaptureRequest, captured: Captured): Promise<Pick<LeftOut, "ignored" | "folders">> {
  const { workspace, signal } = request;
  const { paths, inBase, isUnwanted } = captured;
  const submodules = pathsWithMode(inBase, MODE.submodule);
  const inSubmodule = within(submodules);
  const hidden = await findHiddenFiles(workspace, paths, (path) => isUnwanted(path) || inSubmodule(path), signal);
  const cloned = [...foldersOf(paths)].filter((path) => !inBase.has(path) && statAt(workspace, `${path}/.git`));
  const repositories: NestedRepository[] = [
    ...hidden.repositories.map((path) => ({ path })),
    ...submodules.map((path) => ({ path, recorded: inBase.get(path)?.id })),
    ...cloned.map((path) => ({ path, captured: true })),
  ];
  const folders: string[] = [];
  for (const repository of repositories) {
    if (folders.length < MAX_LEFT_OUT && (await holdsOwnWork(repository, request))) folders.push(repository.path);
  }
  return { ignored: hidden.ignored, folders };
}

export async function findLeftOut(
  git: Git,
  request: CaptureRequest,
  captured: Captured,
): Promise<Omit<LeftOut, "overflow">> {
  const { workspace, base, watched = {} } = request;
  const { worktrees, tree, isUnwanted } = captured;
  const gitDir = join(workspace, ".git");
  const unsaved = await saveWorktrees(worktrees, request);
  // A folder that the agent locked must not keep the rest from coming back.
  const { ignored, folders } = await findFiles(request, captured).catch(() => ({ ignored: [], folders: ["."] }));
  const edited = await changedSince(workspace, watched).catch(() => []);
  const inGitFolder = await findFilesInGitFolder(workspace).catch(() => []);
  const wanted = captured.staged.filter(({ path }) => !isUnwanted(path) && !hasToolName(path));
  const staged = await stagedOnly(git, gitDir, wanted, tree);
  const firstOf = (paths: string[]): string[] => paths.slice(0, MAX_LEFT_OUT);
  return {
    unfinished: unfinishedOperation(gitDir),
    commits: await findStrayCommits(git, gitDir, worktrees, { base, tree }),
    stashes: countStashes(gitDir),
    staged: firstOf(staged),
    ignored: firstOf(ignored),
    folders: firstOf([...unsaved, ...folders]),
    // Building again changes what a build made, and is no edit.
    edited: firstOf([...edited.filter((path) => !hasToolName(path) && !hasOutputName(path)), ...inGitFolder]),
  };
}
