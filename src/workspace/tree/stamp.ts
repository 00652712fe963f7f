import type { Stats } from "node:fs";
import { ancestorsOf, encodeName, parentOf, within } from "./paths.ts";
import { type TreeEntry, walkTree } from "./walk.ts";

/** File times move in ticks, so what is newer than this may change again and keep its times. */
export const CLOCK_TICK_MS = 20;

/** Differs after any write, replacement or change of mode. */
export const stampOf = (stats: Stats | undefined): string =>
  stats && !stats.isDirectory() ? `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}` : "";

/** For each of some paths, a value that a copy keeps and an edit changes. */
export type Stamps = Record<string, string>;

/** From names, sizes and whole seconds, which is all that an archive keeps. Contents may be too big to read. */
export function stampEntries(entries: readonly TreeEntry[], paths: readonly string[]): Stamps {
  const hashers = new Map(paths.map((path) => [path, new Bun.CryptoHasher("sha1")]));
  for (const { path, stats } of entries.filter((entry) => entry.stats.isFile())) {
    const line = encodeName(`${path}\0${stats.size}\0${Math.floor(stats.mtimeMs / 1000)}\0`);
    for (const at of [...ancestorsOf(path), path]) hashers.get(at)?.update(line);
  }
  return Object.fromEntries([...hashers].map(([path, hasher]) => [path, hasher.digest("base64")]));
}

export async function stampPaths(root: string, paths: readonly string[]): Promise<Stamps> {
  const isInside = within(paths);
  const outermost = [...new Set(paths)].filter((path) => !isInside(parentOf(path)));
  return stampEntries(await Array.fromAsync(walkTree(root, { paths: outermost })), paths);
}

export async function changedSince(root: string, stamps: Stamps): Promise<string[]> {
  const now = await stampPaths(root, Object.keys(stamps));
  return Object.keys(stamps).filter((path) => now[path] !== stamps[path]);
}
