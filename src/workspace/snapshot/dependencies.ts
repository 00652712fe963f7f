// The layer of dependencies that are installed in the source.

import { readlinkSync, realpathSync, symlinkSync, unlinkSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { dirname, join, relative, resolve } from "node:path";
import { tryRead } from "../../base/try-read.ts";
import { findDependencies, isVenv, toolOutputRoot, VOLATILE } from "../git/tool-output.ts";
import type { Source } from "../source/read.ts";
import { copyTimesAndOwner, type Owner } from "../tree/copy.ts";
import { isWithin, nameOf, onDisk, parentOf, within } from "../tree/paths.ts";
import { namesIn, pacer, statAt, type TreeEntry, walkTree } from "../tree/walk.ts";
import type { LayerContext } from "./cache.ts";
import { isManifest } from "./manifests.ts";
import { mirror } from "./mirror.ts";

const PACKAGE = /(^|\/)node_modules\/(@[^/]+\/)?[^/.][^/]*$/;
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

interface Installed {
  entries: TreeEntry[];
  caches: string[];
}

/** A linked `node_modules` or Python environment, as worktrees often have, is followed. */
function realFolderOf(root: string, path: string): string | undefined {
  const real = statAt(root, path)?.isSymbolicLink() ? tryRead(() => realpathSync(join(root, path))) : undefined;
  return real && (nameOf(real) === nameOf(path) || isVenv(real, ".")) && statAt(real, "")?.isDirectory()
    ? real
    : undefined;
}

/** Every file is looked at, since people patch a dependency in place. */
async function listInstalled(
  { root, dependencies, isState }: Source,
  signal: AbortSignal | undefined,
): Promise<Installed> {
  const installed: Installed = { entries: [], caches: [] };
  const pace = pacer(signal);
  const pending = dependencies.toReversed();
  const linked = new Set(dependencies.filter((path) => !isWithin(realFolderOf(root, path) ?? root, root)));
  for (let path = pending.pop(); path !== undefined; path = pending.pop()) {
    const pause = pace();
    if (pause) await pause;
    const stats = isState(path) ? undefined : statAt(root, linked.has(path) ? `${path}/` : path);
    if (!stats || !(stats.isFile() || stats.isDirectory() || stats.isSymbolicLink())) continue;
    if (stats.isDirectory() && VOLATILE.test(nameOf(path))) installed.caches.push(path);
    else {
      installed.entries.push({ path, stats });
      if (stats.isDirectory()) for (const name of namesIn(root, path).reverse()) pending.push(`${path}/${name}`);
    }
  }
  return installed;
}

const targetOf = (root: string, path: string): string =>
  resolve(root, parentOf(path), tryRead(() => readlinkSync(onDisk(root, path), "utf8")) ?? ".");

/** Packages that `npm link` or a `file:` dependency has linked from elsewhere. */
function linkedFromOutside(root: string, entries: TreeEntry[], tops: string[]): string[] {
  const links = entries.filter(
    ({ path, stats }) => stats.isSymbolicLink() && (PACKAGE.test(path) || tops.includes(path)),
  );
  return links.map(({ path }) => path).filter((path) => !isWithin(targetOf(root, path), root));
}

/** The copy is somewhere else, so what names the source's own path is rewritten. */
async function relocateCopies(
  { root, dependencies }: Source,
  workspace: string,
  copied: TreeEntry[],
  owner?: Owner,
): Promise<void> {
  for (const entry of copied.filter(({ stats }) => stats.isSymbolicLink())) {
    const [link, target] = [onDisk(workspace, entry.path), targetOf(root, entry.path)];
    if (!tryRead(() => readlinkSync(link, "utf8"))?.startsWith("/") || !isWithin(target, root)) continue;
    unlinkSync(link);
    symlinkSync(relative(join(root, parentOf(entry.path)), target) || ".", link);
    copyTimesAndOwner(workspace, entry, owner);
  }
  for (const venv of dependencies.filter((path) => isVenv(root, path))) {
    const real = realFolderOf(root, venv) ?? join(root, venv);
    const source = real.endsWith(`/${venv}`) ? real.slice(0, -venv.length - 1) : root;
    const own = copied.filter(
      ({ path }) => path.startsWith(`${venv}/`) && NAMES_PATHS.test(path.slice(venv.length + 1)),
    );
    await relocateVenv(workspace, own, { real, source });
  }
}

export async function dependencyLayer(
  source: Source,
  earlier: string | undefined,
  context: LayerContext,
): Promise<{ layer: string; isTorn: boolean; outside: string[] } | undefined> {
  const { root, dependencies, isState } = source;
  const { signal, owner } = context;
  if (dependencies.length === 0) return undefined;
  const { entries, caches } = await listInstalled(source, signal);
  const isCache = within(caches);
  const extras = async (): Promise<TreeEntry[]> =>
    (await Array.fromAsync(walkTree(root, { paths: caches, skip: isState, signal }))).filter(({ path }) =>
      isCache(path),
    );
  const adapt = (workspace: string, copied: TreeEntry[]): Promise<void> =>
    relocateCopies(source, workspace, copied, owner);
  const { layer, built } = mirror(
    { kind: "dependencies", root, entries, terms: dependencies, earlier, extras, adapt },
    context,
  );
  return { layer, ...(await built), outside: linkedFromOutside(root, entries, dependencies) };
}

const MAX_SCRIPT_BYTES = 256 * 1024;
const NAMES_PATHS = /^(bin(\/[^/]+)?|lib(\/[^/]+(\/site-packages(\/([^/]+\.pth|__editable__[^/]*\.py))?)?)?)$/s;

/** Valid as shell and as Python: the shell runs the interpreter that lies beside the script. */
const launcher = (python: string): string => `#!/bin/sh\n'''exec' "$(dirname -- "$0")/${python}" "$0" "$@"\n' '''`;

/** Where a Python environment really is, and the project that it was made in. */
type Origin = Record<"real" | "source", string>;

function relocate(text: string, path: string, { real, source }: Origin): string {
  const interpreters = `#!${real}/bin/`;
  const lines = text.split("\n").map((line, number) => {
    if (number === 0 && line.startsWith(interpreters)) return launcher(line.slice(interpreters.length));
    if (path.endsWith(".pth") && `${line}/`.startsWith(`${source}/`))
      return relative(dirname(join(source, path)), line);
    const [, assignment] = (path.endsWith("/bin/activate") && /^(\s*(?:export )?VIRTUAL_ENV=)["']?\//.exec(line)) || [];
    // On the host runtime the workspace is elsewhere.
    if (assignment)
      return `${assignment}"$(cd "$(dirname -- "\${BASH_SOURCE:-/workspace/${path.replace(/["$`\\}]/g, "\\$&")}}")/.." && pwd)"`;
    return line.replaceAll(`${source}/`, "/workspace/");
  });
  return lines.join("\n");
}

/** A Python environment has its own path in its scripts and editable installs, so a copy needs those rewritten. */
async function relocateVenv(workspace: string, copied: TreeEntry[], origin: Origin): Promise<void> {
  for (const { path, stats } of copied) {
    if (!stats.isFile() || stats.size > MAX_SCRIPT_BYTES || !(stats.mode & 0o200)) continue;
    const text = await readFile(join(workspace, path), "utf8").catch(() => "");
    const moved = text.includes("\0") ? text : relocate(text, path, origin);
    if (moved !== text) await writeFile(join(workspace, path), moved);
  }
}
