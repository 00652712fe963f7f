// Walks use synchronous calls and pause now and then for other work: several times faster than a promise per file.
import { closeSync, lstatSync, openSync, readdirSync, type Stats } from "node:fs";
import { setImmediate } from "node:timers/promises";
import { errnoOf } from "../../base/errors.ts";
import { ancestorsOf, childOf, decodeName, onDisk } from "./paths.ts";

export interface TreeEntry {
  path: string;
  stats: Stats;
}

export interface WalkOptions {
  /** Only these, with all that is in them and the folders that lead to them. */
  paths?: readonly string[];
  skip?: (path: string) => boolean;
  signal?: AbortSignal;
}

const SLICE_MS = 8;

/** Call the result in a long loop, and await what it returns: now and then it lets other work run. */
export function pacer(signal?: AbortSignal): () => Promise<void> | undefined {
  let pausedAt = performance.now();
  const pause = async (): Promise<void> => {
    await setImmediate();
    signal?.throwIfAborted();
    pausedAt = performance.now();
  };
  signal?.throwIfAborted();
  return () => (performance.now() - pausedAt > SLICE_MS ? pause() : undefined);
}

export const isMissing = (thrown: unknown): boolean => ["ENOENT", "ENOTDIR"].includes(errnoOf(thrown) ?? "");

/** What is at the path, without following a link there. */
export function statAt(root: string, path: string): Stats | undefined {
  try {
    return lstatSync(onDisk(root, path), { throwIfNoEntry: false });
  } catch (thrown) {
    if (isMissing(thrown)) return undefined;
    throw thrown;
  }
}

export type OpenFile = Disposable & { fd: number };

export function openAt(root: string, path: string, flags: string | number = "r", mode?: number): OpenFile {
  const fd = openSync(onDisk(root, path), flags, mode);
  return { fd, [Symbol.dispose]: () => closeSync(fd) };
}

/** Sorted. */
export function namesIn(root: string, folder: string): string[] {
  try {
    let names = readdirSync(onDisk(root, folder));
    if (names.some((name) => name.includes("\ufffd"))) {
      names = readdirSync(onDisk(root, folder), "buffer").map((name) => decodeName(Buffer.from(name)));
    }
    return names.sort();
  } catch (thrown) {
    if (isMissing(thrown)) return [];
    throw thrown;
  }
}

/** Files, links and folders, each folder before its contents. Links are not followed. */
export async function* walkTree(root: string, { paths, skip, signal }: WalkOptions = {}): AsyncGenerator<TreeEntry> {
  const pace = pacer(signal);
  const leading = new Set<string>();
  const pending = (paths && !paths.includes(".") ? paths : namesIn(root, "")).toReversed();
  for (let path = pending.pop(); path !== undefined; path = pending.pop()) {
    await pace();
    const stats = skip?.(path) ? undefined : statAt(root, path);
    if (!stats || !(stats.isFile() || stats.isDirectory() || stats.isSymbolicLink())) continue;
    for (const folder of paths ? ancestorsOf(path) : []) {
      if (leading.has(folder)) continue;
      leading.add(folder);
      yield { path: folder, stats: lstatSync(onDisk(root, folder)) };
    }
    yield { path, stats };
    if (!stats.isDirectory()) continue;
    leading.add(path);
    for (const name of namesIn(root, path).reverse()) pending.push(childOf(path, name));
  }
}
