// A workspace's way in and out, from inside the sandbox.
import { join } from "node:path";
import { listIndex, storePack } from "../contract/git/objects.ts";
import { listOtherPaths } from "../contract/git/project-files.ts";
import { runGit } from "../contract/git/run.ts";
import type { Installed, InstalledRequest, RestoreRequest } from "../contract/git/transfer.ts";
import { packTrees } from "../contract/tree/archive.ts";
import { namesIn } from "../contract/tree/walk.ts";

export { captureWorkspace, receivePack } from "./workspace/capture.ts";

const HOME_CACHES = [".npm", ".cache", ".tangle"];

/** Moves a fresh workspace's HEAD, index and files to `commit`. What is untracked stays. */
export async function restoreWorkspace({ workspace, commit, pack, signal }: RestoreRequest): Promise<void> {
  const git = { gitDir: join(workspace, ".git"), workTree: workspace, signal };
  await storePack(git, pack);
  await runGit(git, ["reset", "--hard", "--quiet", commit, "--"]);
}

/** What set-up left behind, to become a layer. */
export async function packInstalled({ workspace, home, signal }: InstalledRequest): Promise<Installed> {
  const tracked = await listIndex({ gitDir: join(workspace, ".git"), workTree: workspace, signal });
  const paths = await listOtherPaths(workspace, [...tracked.keys()], signal);
  const homePaths = namesIn(home, "").filter((name) => !HOME_CACHES.includes(name));
  const parts = [
    { root: workspace, paths, under: "workspace" },
    { root: home, paths: homePaths, under: "home" },
  ];
  return { paths, tar: packTrees(parts, signal) };
}
