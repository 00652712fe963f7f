import { chmodSync, constants, lchownSync, lutimesSync, mkdirSync, readlinkSync, symlinkSync } from "node:fs";
import { copyFile, link } from "node:fs/promises";
import { mapBounded } from "../../base/bounded.ts";
import { errnoOf } from "../../base/errors.ts";
import { onDisk } from "./paths.ts";
import { removeTree } from "./remove.ts";
import { isMissing, pacer, statAt, type TreeEntry, type WalkOptions, walkTree } from "./walk.ts";

/** The user and group that own a layer's files, when the engine is root and sandboxes run as someone else. */
export interface Owner {
  uid: number;
  gid: number;
}

export const COPIES_AT_ONCE = 64;

/** Copies what is in `from` into `to`, merging folders and replacing files. Keeps modes, times and links. */
export async function copyTree(from: string, to: string, options: WalkOptions & { owner?: Owner } = {}): Promise<void> {
  const { owner, signal } = options;
  const folders: TreeEntry[] = [];
  const batch: TreeEntry[] = [];
  const copyBatch = (): Promise<unknown> =>
    mapBounded(batch.splice(0), COPIES_AT_ONCE, (entry) => copyEntry(from, to, entry, owner));

  mkdirSync(to, { recursive: true });
  if (owner) lchownSync(to, owner.uid, owner.gid);
  for await (const entry of walkTree(from, options)) {
    if (entry.stats.isDirectory()) {
      await openFolder(to, entry.path);
      folders.push(entry);
    } else if (batch.push(entry) === COPIES_AT_ONCE) await copyBatch();
  }
  await copyBatch();

  const pace = pacer(signal);
  for (const folder of folders.reverse()) {
    await pace();
    copyTimesAndOwner(to, folder, owner);
    chmodSync(onDisk(to, folder.path), folder.stats.mode & 0o7777);
  }
}

/** For a file that never changes. Some file systems have no hard links. */
export const shareFile = (from: string, to: string): Promise<void> => link(from, to).catch(() => copyFile(from, to));

/** The top folder changes last, so its owner tells that the work was not cut short. */
export async function chownTree(root: string, owner: Owner, options: WalkOptions = {}): Promise<void> {
  for await (const { path } of walkTree(root, options)) lchownSync(onDisk(root, path), owner.uid, owner.gid);
  lchownSync(root, owner.uid, owner.gid);
}

/** Leaves a real, writable folder at the path. */
async function openFolder(root: string, path: string): Promise<void> {
  const existing = statAt(root, path);
  if (existing?.isDirectory()) return chmodSync(onDisk(root, path), existing.mode | 0o700);
  if (existing) await removeTree(root, path);
  mkdirSync(onDisk(root, path));
}

export async function copyEntry(from: string, to: string, entry: TreeEntry, owner: Owner | undefined): Promise<void> {
  const [source, target] = [onDisk(from, entry.path), onDisk(to, entry.path)];
  try {
    if (entry.stats.isSymbolicLink()) symlinkSync(readlinkSync(source, "buffer"), target);
    else await copyFile(source, target, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
  } catch (thrown) {
    if (isMissing(thrown) && !statAt(from, entry.path)) return;
    if (errnoOf(thrown) !== "EEXIST") throw thrown;
    await removeTree(to, entry.path);
    return copyEntry(from, to, entry, owner);
  }
  copyTimesAndOwner(to, entry, owner);
}

export function copyTimesAndOwner(root: string, { path, stats }: TreeEntry, owner: Owner | undefined): void {
  if (owner) lchownSync(onDisk(root, path), owner.uid, owner.gid);
  lutimesSync(onDisk(root, path), stats.atime, new Date(Math.floor(stats.mtimeMs)));
}
