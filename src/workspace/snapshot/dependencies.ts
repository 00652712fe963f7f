// The layer of dependencies that are installed in the source.

import { readFile, writeFile } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { findDependencies, isVenv, toolOutputRoot, VOLATILE } from "../git/tool-output.ts";
import type { Source } from "../source/read.ts";
import { copyTree } from "../tree/copy.ts";
import { foldersOf, nameOf, parentOf, within } from "../tree/paths.ts";
import { namesIn, statAt, type TreeEntry, walkTree } from "../tree/walk.ts";
import { cacheKey, type LayerContext, layerPath } from "./cache.ts";
import { isManifest } from "./manifests.ts";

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

const MAX_SCRIPT_BYTES = 256 * 1024;
const NAMES_PATHS = /^(bin(\/[^/]+)?|lib(\/[^/]+(\/site-packages(\/([^/]+\.pth|__editable__[^/]*\.py))?)?)?)$/s;

/** Valid as shell and as Python: the shell runs the interpreter that lies beside the script. */
const launcher = (python: string): string => `#!/bin/sh\n'''exec' "$(dirname -- "$0")/${python}" "$0" "$@"\n' '''`;

function relocate(text: string, path: string, venv: string, source: string): string {
  const interpreters = `#!${source}/${venv}/bin/`;
  const lines = text.split("\n").map((line, number) => {
    if (number === 0 && line.startsWith(interpreters)) return launcher(line.slice(interpreters.length));
    if (path.endsWith(".pth") && `${line}/`.startsWith(`${source}/`))
      return relative(dirname(join(source, path)), line);
    return line.replaceAll(`${source}/`, "/workspace/");
  });
  return lines.join("\n");
}

/** A Python environment has its own path in its scripts and editable installs, so a copy needs those rewritten. */
async function relocateVenv(workspace: string, venv: string, source: string): Promise<void> {
  const root = join(workspace, venv);
  for await (const { path, stats } of walkTree(root, { skip: (path) => !NAMES_PATHS.test(path) })) {
    if (!stats.isFile() || stats.size > MAX_SCRIPT_BYTES || !(stats.mode & 0o200)) continue;
    const text = await readFile(join(root, path), "utf8");
    if (!text.includes(source) || text.includes("\0")) continue;
    await writeFile(join(root, path), relocate(text, `${venv}/${path}`, venv, source));
  }
}
