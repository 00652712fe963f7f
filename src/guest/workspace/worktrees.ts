// Linked worktrees. What is uncommitted in one is saved as a commit in the agent's repository, for `git merge` to bring in.
import { rmSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { StrayCommits } from "../../channel/capture.ts";
import type { Layout, RequestOf } from "../../channel/protocol.ts";
import { ObjectStore } from "../../workspace/git/object-store.ts";
import { type Edits, listTree, MODE, sameVersion } from "../../workspace/git/objects.ts";
import { listOtherPaths, listProject } from "../../workspace/git/project-files.ts";
import { formatOf, writeGitFile } from "../../workspace/git/repository.ts";
import { type Git, runGit } from "../../workspace/git/run.ts";
import { storeFiles } from "../../workspace/git/stage.ts";
import { nameOf, within } from "../../workspace/tree/paths.ts";
import { withTempFolder } from "../../workspace/tree/remove.ts";
import { namesIn, statAt, type TreeEntry } from "../../workspace/tree/walk.ts";
import { commitLeftovers, readLines, readRef, scratchIn, withoutConfig } from "./agent-repository.ts";
import { findHiddenFiles } from "./hidden-files.ts";

type SaveWorktreesRequest = RequestOf<"save-worktrees"> & Layout;

export interface Worktree {
  /** Git's record of it, within the repository. */
  folder: string;
  /** Where its files are, or were. */
  root: string;
  /** That place as the user should read it: from the workspace if it is in there. */
  path: string;
}

/** In a worktree's own record, so that it goes when the agent removes the worktree. */
const SAVED_REF = "refs/worktree/tangle";
/** For a worktree whose files may not survive a stop. These outlast `git worktree prune`. */
export const SAVED_REFS = "refs/tangle/worktrees/";

export function listWorktrees(workspace: string): Worktree[] {
  const gitDir = join(workspace, ".git");
  return namesIn(gitDir, "worktrees").flatMap((name) => {
    const folder = `worktrees/${name}`;
    const [link] = readLines(join(gitDir, folder, "gitdir"));
    if (!link) return [];
    const root = dirname(resolve(gitDir, folder, link));
    return { folder, root, path: root.startsWith(`${workspace}/`) ? root.slice(workspace.length + 1) : root };
  });
}

/** False once its files are gone, or an ordinary folder has taken their place. */
export const isPresent = ({ root }: Worktree): boolean => readLines(join(root, ".git")).length > 0;

export function worktreeTips(gitDir: string, worktrees: Worktree[]): Omit<StrayCommits, "related">[] {
  return worktrees.flatMap(({ folder, path }) => {
    const id = readRef(gitDir, `${folder}/${SAVED_REF}`) ?? readRef(gitDir, `${folder}/HEAD`);
    return id ? { kind: "worktree", name: path, id } : [];
  });
}

/** A later worktree may take the same name, so the time at which this one was made is part of it. */
function lastingRef(gitDir: string, { folder }: Worktree): string {
  const madeAt = Math.floor((statAt(gitDir, `${folder}/gitdir`)?.mtimeMs ?? 0) / 1000);
  return `${SAVED_REFS}${nameOf(folder)}-${madeAt}`;
}

async function commitFiles(git: Git, scratch: string, head: string, files: TreeEntry[]): Promise<string> {
  const before = new Map(
    [...(await listTree(git, head))].filter(([, { mode }]) => mode !== MODE.tree && mode !== MODE.submodule),
  );
  const paths = files.map(({ path }) => path);
  const now = await storeFiles(git, scratch, paths, new Map(paths.map((path) => [path, before.get(path)])));
  const changed = [...before.keys(), ...paths].filter((path) => !sameVersion(before.get(path), now.get(path)));
  const edits: Edits = new Map(changed.map((path) => [path, now.get(path)]));
  await using objects = new ObjectStore(git, formatOf(head));
  const tree = await objects.edit((await objects.readCommit(head)).tree, edits);
  const edited = files.filter(({ path }) => edits.has(path));
  return await commitLeftovers(objects, head, tree, edited);
}

/** Commits its files, ignored work included, and returns the paths in it that are too many or cannot be committed. */
async function save(worktree: Worktree, request: SaveWorktreesRequest, others: Worktree[]): Promise<string[]> {
  const { workspace, excluded } = request;
  const scratch = scratchIn(request.home);
  const { folder, root, path } = worktree;
  const gitDir = join(workspace, ".git");
  const head = readRef(gitDir, `${folder}/HEAD`);
  if (!head) return [path];
  const inside = others.filter((other) => other.root.startsWith(`${root}/`));
  const omit = [...excluded, ...inside.map((other) => other.root.slice(root.length + 1))];

  return withTempFolder(scratch, async (temp) => {
    const git = { ...withoutConfig(temp, gitDir, head), workTree: root };
    await runGit(git, ["read-tree", head]);
    const { files: visible } = await listProject(root, { git, omit, scratch });
    const paths = visible.map((file) => file.path);
    const { ignored, repositories } = await findHiddenFiles(
      root,
      await listOtherPaths(root, paths),
      async () => paths,
      within(omit),
    );
    const hidden = ignored.map((at) => ({ path: at, stats: statAt(root, at) }));
    const files = [...visible, ...hidden.filter((entry): entry is TreeEntry => entry.stats?.isFile() === true)];
    const commit = await commitFiles(git, temp, head, files);

    rmSync(join(gitDir, lastingRef(gitDir, worktree)), { force: true });
    if (commit === head) rmSync(join(gitDir, folder, SAVED_REF), { force: true });
    else writeGitFile(gitDir, `${folder}/${SAVED_REF}`, [commit]);
    const folders = hidden.filter(({ stats }) => stats?.isDirectory()).map((entry) => entry.path);
    return [...folders, ...repositories].map((at) => `${path}/${at}`);
  });
}

/** Returns the paths that could not be saved. */
export async function saveWorktrees(worktrees: Worktree[], request: SaveWorktreesRequest): Promise<string[]> {
  const unsaved: string[] = [];
  for (const worktree of worktrees.filter(isPresent)) {
    unsaved.push(...(await save(worktree, request, worktrees).catch(() => [worktree.path])));
  }
  return unsaved;
}

/** Before a stop, after which only the workspace and the home folder are sure to be there. */
export async function saveTemporaryWorktrees(request: SaveWorktreesRequest): Promise<void> {
  const { home } = request;
  const gitDir = join(request.workspace, ".git");
  const lasts = ({ root }: Worktree): boolean => [request.workspace, home].some((at) => root.startsWith(`${at}/`));
  const temporary = listWorktrees(request.workspace).filter((worktree) => !lasts(worktree) && isPresent(worktree));
  await saveWorktrees(temporary, request);
  for (const worktree of temporary) {
    const detachedHead = readLines(join(gitDir, worktree.folder, "HEAD")).find((line) => !line.startsWith("ref: "));
    const id = readRef(gitDir, `${worktree.folder}/${SAVED_REF}`) ?? detachedHead;
    if (id) writeGitFile(gitDir, lastingRef(gitDir, worktree), [id]);
  }
}
