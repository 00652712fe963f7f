// Moves files in and out of the sandbox over the channel. Loaded on first use, so that an idle guest stays small.
import { join } from "node:path";
import type { GuestRequest, Layout, RequestOf } from "../channel/protocol.ts";
import type { Stream } from "../channel/stream.ts";
import { listIndex, storePack } from "../workspace/git/objects.ts";
import { listOtherPaths, listProjectFiles } from "../workspace/git/project-files.ts";
import { gitFields, runGit } from "../workspace/git/run.ts";
import { addToIndex } from "../workspace/git/stage.ts";
import { packTree, packTrees, unpackTree } from "../workspace/tree/archive.ts";
import { foldersOf } from "../workspace/tree/paths.ts";
import { removeTree } from "../workspace/tree/remove.ts";
import { changedSince, type Stamps, stampPaths } from "../workspace/tree/stamp.ts";
import { namesIn } from "../workspace/tree/walk.ts";
import { packChanged, unpackChanged } from "./changed-files.ts";
import { captureWorkspace, receivePack } from "./workspace/capture.ts";
import { saveTemporaryWorktrees } from "./workspace/worktrees.ts";

type RestoreRequest = RequestOf<"restore"> & { workspace: string; pack: AsyncIterable<Uint8Array> };

interface Installed {
  /** The outermost workspace paths that are not tracked, nor included and unchanged. */
  paths: string[];
  /** Those of them that would be in a diff if an agent had made them. */
  unignored: Stamps;
  /** Tracked files that set-up changed. A layer holds only new files, so these changes are lost. */
  edited: string[];
  /** Holds `workspace/` and `home/`. */
  tar: AsyncIterable<Uint8Array>;
}

const HOME_CACHES = [".npm", ".cache", ".tangle"];

/** Moves a fresh workspace's HEAD, index and files to `commit`. What is untracked stays, but for `remove`. */
export async function restoreWorkspace(request: RestoreRequest): Promise<void> {
  const { workspace, commit, head = commit, pack, remove = [] } = request;
  const git = { gitDir: join(workspace, ".git"), workTree: workspace };
  await storePack(git, pack);
  for (const path of remove) await removeTree(join(workspace, path));
  await runGit(git, ["reset", "--hard", "--quiet", commit, "--"]);
  if (head === commit) return;
  const ignored = await gitFields(git, ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"]);
  await runGit(git, ["reset", "--mixed", "--quiet", head, "--"]);
  // A file that `git add -f` brought in would drop out of the next capture if it were left untracked.
  if (ignored.length > 0) await addToIndex(git, ignored);
}

/** What set-up left behind, to become a layer. `included` is what `--include` brought. */
export async function packInstalled(request: Layout & RequestOf<"pack-installed">): Promise<Installed> {
  const { workspace, home, included = {} } = request;
  const git = { gitDir: join(workspace, ".git"), workTree: workspace };
  const tracked = await listIndex(git);
  // A copy of an included file in a cached layer would hide the user's later edits to it.
  const rewritten = await changedSince(workspace, included);
  const intact = Object.keys(included).filter((path) => !rewritten.includes(path));
  const paths = await listOtherPaths(workspace, [...tracked.keys(), ...intact]);
  const files = (await listProjectFiles(workspace, { git })).map(({ path }) => path);
  const visible = new Set([...files, ...foldersOf(files)]);
  const unignored = await stampPaths(workspace, [...paths.filter((path) => visible.has(path)), ...rewritten]);
  const edited = await gitFields(git, ["diff", "--name-only", "-z", "--ignore-submodules", "HEAD", "--"]);
  const homePaths = namesIn(home, "").filter((name) => !HOME_CACHES.includes(name));
  const parts = [
    { root: workspace, paths, under: "workspace" },
    { root: home, paths: homePaths, under: "home" },
  ];
  return { paths, unignored, edited, tar: packTrees(parts) };
}

export async function serveWorkspace(request: GuestRequest, stream: Stream, layout: Layout): Promise<void> {
  const { workspace, home } = layout;
  const scratch = join(home, ".tangle", "capture");
  switch (request.op) {
    case "capture": {
      const captured = await captureWorkspace({ ...request, workspace, scratch });
      if ("needsBase" in captured) return stream.send(captured);
      const { pack, ...answer } = captured;
      await stream.send(answer);
      return stream.writeAll(pack);
    }
    case "save-worktrees":
      return saveTemporaryWorktrees({ ...request, workspace, scratch }, home);
    case "unpack":
      return unpackTree(stream.bytes(), layout[request.into]);
    case "unpack-changed":
      return unpackChanged(layout[request.part], request.baseline, stream.bytes());
    case "pack-changed":
      return stream.writeAll(packChanged(layout[request.part], request.baseline));
    case "pack-home":
      return stream.writeAll(packTree(home, [request.path]));
    case "receive-pack":
      return receivePack(scratch, stream.bytes());
    case "restore":
      return restoreWorkspace({ ...request, workspace, pack: stream.bytes() });
    case "pack-installed": {
      const { tar, ...answer } = await packInstalled({ ...request, workspace, home });
      await stream.send(answer);
      return stream.writeAll(tar);
    }
  }
}
