// Turns a workspace into a commit, using a repository of our own that only borrows the agent's objects.
import { chmodSync, copyFileSync, existsSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import type { LeftOut } from "../../channel/capture.ts";
import { FILE_BYTES, MIB } from "../../limits/machine.ts";
import type { Capture } from "../../workspace/changes/store.ts";
import { editIndex, listTree, MODE, packRevisions, pathsWithMode, storePack } from "../../workspace/git/objects.ts";
import { listProjectFiles } from "../../workspace/git/project-files.ts";
import { BASE_INDEX, formatOf, initRepository, withIndex } from "../../workspace/git/repository.ts";
import { type Git, gitFields, ignoreGitError, runGit, tryGit } from "../../workspace/git/run.ts";
import { PORTABLE_INDEX_CONFIG, stageFiles } from "../../workspace/git/stage.ts";
import { toolOutputRoot } from "../../workspace/git/tool-output.ts";
import { onDisk, within } from "../../workspace/tree/paths.ts";
import { withTempFolder } from "../../workspace/tree/remove.ts";
import { statAt, type TreeEntry } from "../../workspace/tree/walk.ts";
import { addedPaths, agentHead, commitLeftovers, readRef, stagedAgainst } from "./agent-repository.ts";
import { type CaptureRequest, findLeftOut } from "./left-out.ts";
import { isPresent, listWorktrees } from "./worktrees.ts";

type CaptureResponse = (Capture & { leftOut: LeftOut }) | { needsBase: true };

const privateGitDir = (scratch: string): string => join(scratch, "capture.git");

export async function captureWorkspace(request: CaptureRequest): Promise<CaptureResponse> {
  const { workspace, scratch, base, overflowBytes } = request;
  const agentGitDir = join(workspace, ".git");
  const git = { gitDir: privateGitDir(scratch), workTree: workspace };
  if (!existsSync(join(git.gitDir, "shallow"))) {
    const borrowed = join(agentGitDir, "objects");
    initRepository(git.gitDir, formatOf(base), { config: PORTABLE_INDEX_CONFIG, borrowed, shallow: [base] });
  }
  if ((await tryGit(git, ["rev-list", "--objects", "--quiet", base, "--"])) === undefined) return { needsBase: true };

  const inBase = await listTree(git, base);
  const worktrees = listWorktrees(workspace);
  // A worktree inside the workspace is another checkout, not new files.
  const inside = worktrees.filter((one) => one.path !== one.root && isPresent(one) && !inBase.has(one.path));
  const excluded = [...request.excluded, ...inside.map(({ path }) => path)];
  const isExcluded = within(excluded);
  const isUnwanted = (path: string): boolean => {
    const toolOutput = toolOutputRoot(path);
    return isExcluded(path) || (toolOutput !== undefined && !inBase.has(toolOutput));
  };

  return withTempFolder(scratch, async (temp) => {
    const index = join(temp, "index");
    const staging = withIndex(git, index);
    const committed = await agentHead(staging, agentGitDir, base, isUnwanted);
    const head = overflowBytes && (await commitsOverflow(git, base, committed, overflowBytes)) ? base : committed;
    const trustedBeforeMs = await seedIndex(staging, index, agentGitDir, head);
    const staged = await stagedAgainst(git, agentGitDir, head);
    const added = addedPaths(staged).filter((path) => !isUnwanted(path));
    // Enter them under an id that no file can have, which makes git read each from the disk.
    await editIndex(staging, new Map(added.map((path) => [path, { mode: MODE.file, id: head }])), head);
    const omit = [...excluded, ...pathsWithMode(inBase, MODE.submodule)];
    const files = await listProjectFiles(workspace, { git: staging, omit, scratch });
    // Size and mtime miss a file replaced by a similar one, or edited in the second that the index was written.
    // ctime does not.
    const isSuspect = ({ stats }: TreeEntry): boolean => stats.ctimeMs >= trustedBeforeMs;
    const mayHaveChanged = (file: TreeEntry): boolean => isSuspect(file) || !inBase.has(file.path);
    const overflow = new Set(overflowBytes ? overflowingFiles(files.filter(mayHaveChanged), overflowBytes) : []);
    const addedButTooLarge = added.filter((path) => overflow.has(path));
    await editIndex(staging, new Map(addedButTooLarge.map((path) => [path, undefined])), head);
    const unread = new Set([...overflow, ...(await sparseAbsentPaths(git, workspace))]);
    const tree = await whileReadable(workspace, files, () => stageFiles(staging, files, isSuspect, unread));
    const result = await commitLeftovers(git, head, tree, files);
    const ownHead = readRef(agentGitDir, "HEAD") ?? head;
    const leftOut = await findLeftOut(git, request, {
      ...{ tree, inBase, worktrees, isUnwanted },
      paths: files.map(({ path }) => path),
      overflow: [...overflow],
      staged: ownHead === head ? staged : await stagedAgainst(git, agentGitDir, ownHead),
    });
    return { result, head, leftOut, pack: packRevisions(git, [result, `^${base}`]) };
  });
}

/** Stores the base's objects, after a capture has asked for them. */
export const receivePack = (scratch: string, pack: AsyncIterable<Uint8Array>): Promise<void> =>
  storePack({ gitDir: privateGitDir(scratch) }, pack);

/**
 * Fills the index from `head`, with the snapshot's record of sizes and times where that is still there.
 * Returns when the record arrived: a file whose inode has not changed since is as the record says.
 */
async function seedIndex(git: Git, index: string, agentGitDir: string, head: string): Promise<number> {
  const record = statAt(agentGitDir, BASE_INDEX);
  if (record?.isFile() && record.mode & 0o400) {
    copyFileSync(join(agentGitDir, BASE_INDEX), index);
    utimesSync(index, record.atime, record.mtime);
    if ((await tryGit(git, ["read-tree", "--reset", "-i", head])) !== undefined) return record.ctimeMs;
  }
  rmSync(index, { force: true });
  await runGit(git, ["read-tree", head]);
  return Number.POSITIVE_INFINITY;
}

/** The files that the agent's sparse checkout took off the disk, which it has not deleted. */
async function sparseAbsentPaths(git: Git, workspace: string): Promise<string[]> {
  const gitDir = join(workspace, ".git");
  if (!statAt(gitDir, "info/sparse-checkout") || !statAt(gitDir, "index")?.isFile()) return [];
  const agentIndex = withIndex(git, join(gitDir, "index"));
  const entries = (await gitFields(agentIndex, ["ls-files", "-t", "-z"]).catch(ignoreGitError)) ?? [];
  const skipped = entries.filter((entry) => entry.startsWith("S ")).map((entry) => entry.slice(2));
  return skipped.filter((path) => !statAt(workspace, path));
}

/** One file with mode 000 must not keep all the work from coming back. */
async function whileReadable<T>(workspace: string, files: TreeEntry[], read: () => Promise<T>): Promise<T> {
  const locked = files.filter(({ stats }) => stats.isFile() && !(stats.mode & 0o400));
  try {
    for (const { path, stats } of locked) chmodSync(onDisk(workspace, path), stats.mode | 0o400);
    return await read();
  } finally {
    for (const { path, stats } of locked) chmodSync(onDisk(workspace, path), stats.mode);
  }
}

/** Changes smaller than this share of what overflowed did not cause it. */
const HARMLESS_SHARE = 1 / 4;
const MAX_KEPT_BYTES = 16 * MIB;

const sizeOf = ({ stats }: TreeEntry): number => Math.max(stats.size, FILE_BYTES);

/**
 * After a sandbox has passed its disk limit, capturing what overflowed it would fill the disk twice more. Returns the
 * changed files to leave out, largest first, so that the small ones still come back.
 */
function overflowingFiles(changed: readonly TreeEntry[], overflowBytes: number): string[] {
  const harmless = overflowBytes * HARMLESS_SHARE;
  let total = changed.reduce((sum, file) => sum + sizeOf(file), 0);
  if (total <= harmless) return [];
  const paths: string[] = [];
  // Of files that are equally small, a flood's are likely to be the newest.
  for (const file of changed.toSorted((a, b) => sizeOf(b) - sizeOf(a) || b.stats.ctimeMs - a.stats.ctimeMs)) {
    if (total <= Math.min(harmless, MAX_KEPT_BYTES)) break;
    total -= sizeOf(file);
    paths.push(file.path);
  }
  return paths;
}

async function commitsOverflow(git: Git, base: string, head: string, overflowBytes: number): Promise<boolean> {
  const bytes = await tryGit(git, ["rev-list", "--objects", "--disk-usage", head, `^${base}`, "--"]);
  return Number(bytes) > overflowBytes * HARMLESS_SHARE;
}
