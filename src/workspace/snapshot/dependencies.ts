// The layer of dependencies that are installed in the source.
import { join } from "node:path";
import { toolOutputRoot } from "../git/tool-output.ts";
import { findDependencies, isVenv, VOLATILE } from "../source/dependencies.ts";
import type { Source } from "../source/read.ts";
import { copyTree } from "../tree/copy.ts";
import { foldersOf, nameOf, parentOf, within } from "../tree/paths.ts";
import { namesIn, statAt, type TreeEntry, walkTree } from "../tree/walk.ts";
import { cacheKey, type LayerContext, layerPath } from "./cache.ts";
import { isManifest } from "./manifests.ts";
import { relocateVenv } from "./relocate-venv.ts";

/** Folders that hold packages. An install changes what is directly in one of them. */
const HOLDS_PACKAGES =
  /^(node_modules|@.*|\.pnpm|\.prisma|\.?bin|lib|python.*|site-packages|bundle|ruby|[\d.]+|gems|composer)$/;
/** What installers write beside the packages. */
const INSTALL_STATE = /(^|\/)(\.bundle|\.husky|\.yarn)(\/|$)/;

/** Of the paths that a set-up made, those that no mere install leaves. */
export function findBuilt(root: string, made: readonly string[]): string[] {
  const isInstalled = within(findDependencies(root, made));
  const isFromInstall = (path: string): boolean =>
    isInstalled(path) || isManifest(path) || INSTALL_STATE.test(path) || toolOutputRoot(path) !== undefined;
  const holdsOnlyInstalls = (path: string): boolean => {
    const names = statAt(root, path)?.isDirectory() ? namesIn(root, path) : [];
    return names.length > 0 && names.every((name) => isFromInstall(`${path}/${name}`));
  };
  return made.filter((path) => !isFromInstall(path) && !holdsOnlyInstalls(path));
}

/** Checks only each package's folder for changes, as there are too many files to check each time. */
async function samplePackages({ root, dependencies }: Source, signal: AbortSignal | undefined): Promise<TreeEntry[]> {
  const tops = new Set(dependencies);
  const isOpened = (folder: string): boolean => tops.has(folder) || HOLDS_PACKAGES.test(nameOf(folder));
  const skip = (path: string): boolean => !tops.has(path) && (VOLATILE.test(nameOf(path)) || !isOpened(parentOf(path)));
  const entries = await Array.fromAsync(walkTree(root, { paths: dependencies, skip, signal }));
  const leading = foldersOf(dependencies);
  return entries.filter(({ path, stats }) => !leading.has(path) && !(stats.isDirectory() && isOpened(path)));
}

export async function dependencyLayer(source: Source, context: LayerContext): Promise<string | undefined> {
  const { root, dependencies, isState } = source;
  const { home, owner, build, signal } = context;
  if (dependencies.length === 0) return undefined;
  const key = cacheKey([root, dependencies, owner], await samplePackages(source, signal));
  return build(layerPath(home, `dependencies-${key}`), async (draft) => {
    const workspace = join(draft, "workspace");
    await copyTree(root, workspace, { paths: dependencies, skip: isState, owner, signal });
    for (const path of dependencies) {
      if (statAt(workspace, path)?.isDirectory() && isVenv(workspace, path)) await relocateVenv(workspace, path, root);
    }
  });
}
