// A workspace's way in and out, from inside the sandbox.
import { join } from "node:path";
import { listIndex, storePack } from "../workspace/git/objects.ts";
import { listOtherPaths, listProjectFiles } from "../workspace/git/project-files.ts";
import { gitFields, runGit } from "../workspace/git/run.ts";
import { addToIndex } from "../workspace/git/stage.ts";
import type { Installed, InstalledRequest, RestoreRequest } from "../workspace/git/transfer.ts";
import { packTrees } from "../workspace/tree/archive.ts";
import { foldersOf } from "../workspace/tree/paths.ts";
import { removeTree } from "../workspace/tree/remove.ts";
import { changedSince, stampPaths } from "../workspace/tree/stamp.ts";
import { namesIn } from "../workspace/tree/walk.ts";

export { captureWorkspace, receivePack } from "./workspace/capture.ts";

const HOME_CACHES = [".npm", ".cache", ".tangle"];

/** Moves a fresh workspace's HEAD, index and files to `commit`. What is untracked stays, but for `remove`. */
export async function restoreWorkspace(request: RestoreRequest): Promise<void> {
  const { workspace, commit, head = commit, pack, remove = [], signal } = request;
  const git = { gitDir: join(workspace, ".git"), workTree: workspace, signal };
  await storePack(git, pack);
  for (const path of remove) await removeTree(join(workspace, path));
  await runGit(git, ["reset", "--hard", "--quiet", commit, "--"]);
  if (head === commit) return;
  const ignored = await gitFields(git, ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"]);
  await runGit(git, ["reset", "--mixed", "--quiet", head, "--"]);
  // A file that `git add -f` brought in would drop out of the next capture if it were left untracked.
  if (ignored.length > 0) await addToIndex(git, ignored);
}

/** What set-up left behind, to become a layer. */
export async function packInstalled({ workspace, home, included = {}, signal }: InstalledRequest): Promise<Installed> {
  const git = { gitDir: join(workspace, ".git"), workTree: workspace, signal };
  const tracked = await listIndex(git);
  // A copy of an included file in a cached layer would hide the user's later edits to it.
  const rewritten = await changedSince(workspace, included);
  const intact = Object.keys(included).filter((path) => !rewritten.includes(path));
  const paths = await listOtherPaths(workspace, [...tracked.keys(), ...intact], signal);
  const files = (await listProjectFiles(workspace, { git })).map(({ path }) => path);
  const visible = new Set([...files, ...foldersOf(files)]);
  const unignored = await stampPaths(workspace, [...paths.filter((path) => visible.has(path)), ...rewritten]);
  const edited = await gitFields(git, ["diff", "--name-only", "-z", "--ignore-submodules", "HEAD", "--"]);
  const homePaths = namesIn(home, "").filter((name) => !HOME_CACHES.includes(name));
  const parts = [
    { root: workspace, paths, under: "workspace" },
    { root: home, paths: homePaths, under: "home" },
  ];
  return { paths, unignored, edited, tar: packTrees(parts, signal) };
}
