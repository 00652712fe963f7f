import { encodeName, within } from "./paths.ts";
import { walkTree } from "./walk.ts";

/** For each of some paths, a value that a copy keeps and an edit changes. */
export type Stamps = Record<string, string>;

/** From names, sizes and whole seconds, which is all that an archive keeps. Contents may be too big to read. */
async function stampOf(root: string, path: string): Promise<string> {
  const hasher = new Bun.CryptoHasher("sha1");
  const isInside = within([path]);
  for await (const { path: at, stats } of walkTree(root, { paths: [path] })) {
    if (!isInside(at) || !stats.isFile()) continue;
    hasher.update(encodeName(`${at}\0${stats.size}\0${Math.floor(stats.mtimeMs / 1000)}\0`));
  }
  return hasher.digest("base64");
}

export async function stampPaths(root: string, paths: readonly string[]): Promise<Stamps> {
  const stamps = new Map<string, string>();
  for (const path of paths) stamps.set(path, await stampOf(root, path));
  return Object.fromEntries(stamps);
}

export async function changedSince(root: string, stamps: Stamps): Promise<string[]> {
  const now = await stampPaths(root, Object.keys(stamps));
  return Object.keys(stamps).filter((path) => now[path] !== stamps[path]);
}
