// What set-up left behind, to become a layer.
import type { Layout, RequestOf } from "../../channel/protocol.ts";
import { listTree, MODE } from "../../workspace/git/objects.ts";
import { listOtherPaths } from "../../workspace/git/project-files.ts";
import { packTrees } from "../../workspace/tree/archive.ts";
import { foldersOf } from "../../workspace/tree/paths.ts";
import { changedSince, type Stamps, stampPaths } from "../../workspace/tree/stamp.ts";
import { namesIn, statAt } from "../../workspace/tree/walk.ts";
import { WorkspaceReader } from "./reader.ts";

interface Installed {
  /** The outermost workspace paths that are not the source's, nor included and unchanged. */
  paths: string[];
  /** Those of them that would be in a diff if an agent had made them. */
  unignored: Stamps;
  /** The source's files that set-up changed. A layer holds only new files, so these changes are lost. */
  edited: string[];
  /** Holds `workspace/` and `home/`. */
  tar: AsyncIterable<Uint8Array>;
}

const HOME_CACHES = [".npm", ".cache", ".tangle"];
/** Go finds its entries by their content, so they are never stale. */
const GO_BUILD_CACHE = ".cache/go-build";

/** `included` is what `--include` brought. */
export async function packInstalled(request: Layout & RequestOf<"pack-installed">): Promise<Installed> {
  const { workspace, home, base, included = {} } = request;
  await using reader = new WorkspaceReader(request);
  await reader.open();
  const own = new Set(
    [...(await listTree(reader.git, base))].flatMap(([path, { mode }]) => (mode === MODE.tree ? [] : path)),
  );
  // A copy of an included file in a cached layer would hide the user's later edits to it.
  const rewritten = await changedSince(workspace, included);
  const intact = Object.keys(included).filter((path) => !rewritten.includes(path));
  const paths = await listOtherPaths(workspace, [...own, ...intact]);
  const history = await reader.history();
  const survey = await reader.survey(history);
  const files = survey.files.map(({ path }) => path);
  const visible = new Set([...files, ...foldersOf(files)]);
  const unignored = await stampPaths(workspace, [...paths.filter((path) => visible.has(path)), ...rewritten]);
  const edits = await reader.edits({ ...survey, files: survey.files.filter(({ path }) => own.has(path)) }, history);
  const homePaths = namesIn(home, "").filter((name) => !HOME_CACHES.includes(name));
  if (statAt(home, GO_BUILD_CACHE)) homePaths.push(GO_BUILD_CACHE);
  const parts = [
    { root: workspace, paths, under: "workspace" },
    { root: home, paths: homePaths, under: "home" },
  ];
  return { paths, unignored, edited: [...edits.keys()].sort(), tar: packTrees(parts) };
}
