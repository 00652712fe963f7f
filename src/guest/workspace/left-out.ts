// All the work that is in the agent's repository and not in a capture.

import { join, resolve } from "node:path";
import type { LeftOut } from "../../channel/capture.ts";
import { MAX_LEFT_OUT, type RequestOf } from "../../channel/protocol.ts";
import { MODE, type PathChange, pathsWithMode, type Version } from "../../workspace/git/objects.ts";
import { formatOf, withIndex, writeGitFile } from "../../workspace/git/repository.ts";
import { asLines, type Git, tryGit } from "../../workspace/git/run.ts";
import { TOOL_OUTPUT_PATTERNS } from "../../workspace/git/tool-output.ts";
import { foldersOf, within } from "../../workspace/tree/paths.ts";
import { withTempFolder } from "../../workspace/tree/remove.ts";
import { changedSince } from "../../workspace/tree/stamp.ts";
import { namesIn, statAt } from "../../workspace/tree/walk.ts";
import { idsUnder, listRefs, readLines, readRef, stagedAgainst, withoutConfig } from "./agent-repository.ts";
import { findFilesInGitFolder, findHiddenFiles, hasOutputName, hasToolName } from "./hidden-files.ts";
import { findStrayCommits } from "./stray-commits.ts";
import { type Places, saveWorktrees, type Worktree } from "./worktrees.ts";

export type CaptureRequest = RequestOf<"capture"> & Places;

const countStashes = (gitDir: string): number =>
  readRef(gitDir, "refs/stash") ? Math.max(1, readLines(join(gitDir, "logs/refs/stash")).filter(Boolean).length) : 0;

const OPERATION_FILES = [
  ["rebase", "rebase-merge/head-name"],
  ["rebase", "rebase-apply/rebasing"],
  ["am", "rebase-apply/applying"],
  ["merge", "MERGE_HEAD"],
  ["cherry-pick", "CHERRY_PICK_HEAD"],
  ["revert", "REVERT_HEAD"],
] as const;

const unfinishedOperation = (gitDir: string): LeftOut["unfinished"] =>
  OPERATION_FILES.find(([, file]) => readLines(join(gitDir, file)).length > 0)?.[0];

/** Those of `staged` whose content is only in the index, as the file in the captured `tree` has changed since. */
async function stagedOnly(git: Git, gitDir: string, staged: PathChange[], tree: string): Promise<string[]> {
  // `git add -N` stages an empty file.
  const emptyId = new Bun.CryptoHasher(formatOf(tree)).update("blob 0\0").digest("hex");
  const withContent = new Set(staged.filter(({ after }) => after?.id !== emptyId).map(({ path }) => path));
  if (withContent.size === 0) return [];
  const differing = (await stagedAgainst(git, gitDir, tree)).filter(({ before, after }) => before?.id !== after?.id);
  return differing.map(({ path }) => path).filter((path) => withContent.has(path));
}

interface NestedRepository {
  path: string;
  /** Its files are in the changes, so only its other branches and stashes can be missed. */
  captured?: boolean;
  /** For a submodule, the commit that the source names. */
  recorded?: string;
}

/** Whether a repository inside the workspace holds anything that cloning it again would not bring back. */
async function holdsOwnWork(nested: NestedRepository, { workspace, scratch }: Places): Promise<boolean> {
  const { path, captured, recorded } = nested;
  const workTree = join(workspace, path);
  // A submodule's `.git` is a file that says where its repository is.
  const gitDir = resolve(workTree, readLines(join(workTree, ".git"))[0]?.replace(/^gitdir: /, "") ?? ".git");
  const head = readRef(gitDir, "HEAD");
  if (!head) return !captured && namesIn(workspace, path).some((name) => name !== ".git");
  const refs = await listRefs(gitDir);
  const own = [head, ...idsUnder(refs, "refs/heads/"), ...idsUnder(refs, "refs/stash")];
  const remotes = idsUnder(refs, "refs/remotes/");
  // A clone of one tag has no remote branch, and only its list of shallow commits tells what it was given.
  const given = [...remotes, ...readLines(join(gitDir, "shallow")), recorded, captured && head].filter(Boolean);
  const known = remotes.length > 0 ? [...given, ...idsUnder(refs, "refs/tags/")] : given;

  return withTempFolder(scratch, async (temp) => {
    const git = { ...withoutConfig(temp, gitDir, head), workTree };
    const revisions = asLines([...own, ...known.map((id) => `^${id}`)]);
    if ((await tryGit(git, ["rev-list", "-1", "--ignore-missing", "--stdin"], revisions)) !== "") return true;
    if (captured) return false;
    writeGitFile(temp, "info/exclude", TOOL_OUTPUT_PATTERNS);
    const indexed = withIndex(git, join(gitDir, "index"));
    return (await tryGit(indexed, ["status", "--porcelain", "--ignore-submodules"])) !== "";
  });
}

interface Captured {
  tree: string;
  paths: string[];
  inBase: Map<string, Version>;
  worktrees: Worktree[];
  /** What the agent's index has that its HEAD has not. */
  staged: PathChange[];
  overflow: string[];
  isUnwanted(path: string): boolean;
}

async function findFiles(request: CaptureRequest, captured: Captured): Promise<Pick<LeftOut, "ignored" | "folders">> {
  const { workspace } = request;
  const { paths, inBase, isUnwanted } = captured;
  const submodules = pathsWithMode(inBase, MODE.submodule);
  const inSubmodule = within(submodules);
  const hidden = await findHiddenFiles(workspace, paths, (path) => isUnwanted(path) || inSubmodule(path));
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

export async function findLeftOut(git: Git, request: CaptureRequest, captured: Captured): Promise<LeftOut> {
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
    overflow: firstOf(captured.overflow),
  };
}
