import { chmodSync } from "node:fs";
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { onDisk } from "./paths.ts";
import { statAt, walkTree } from "./walk.ts";

/** Removes `root`, or `path` under it, even where folders are locked (Go's module cache, an overlay's work folder). */
export async function removeTree(root: string, path = ""): Promise<void> {
  const remove = (): Promise<void> => rm(onDisk(root, path), { recursive: true, force: true });
  try {
    await remove();
  } catch (thrown) {
    if (!statAt(root, path)?.isDirectory()) throw thrown;
    const top = path ? `${root}/${path}` : root;
    chmodSync(onDisk(top, ""), 0o700);
    for await (const entry of walkTree(top)) if (entry.stats.isDirectory()) chmodSync(onDisk(top, entry.path), 0o700);
    await remove();
  }
}

/** Runs `use` with a new private folder under `parent`, and then removes it. */
export async function withTempFolder<T>(parent: string, use: (folder: string) => Promise<T>): Promise<T> {
  await mkdir(parent, { recursive: true });
  const folder = await mkdtemp(join(parent, ".tangle-"));
  try {
    return await use(folder);
  } finally {
    await removeTree(folder);
  }
}
