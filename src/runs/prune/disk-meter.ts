import type { Stats } from "node:fs";
import { childOf } from "../../workspace/tree/paths.ts";
import { namesIn, pacer, statAt } from "../../workspace/tree/walk.ts";

const BLOCK_BYTES = 512;

/** Measures what removing folders frees. A file with several hard links counts once, when its last one is met. */
export class DiskMeter {
  private readonly linksLeft = new Map<string, number>();

  async measure(folder: string): Promise<number> {
    const pace = pacer();
    const pending = [""];
    let bytes = 0;
    for (let path = pending.pop(); path !== undefined; path = pending.pop()) {
      await pace();
      try {
        const stats = statAt(folder, path);
        if (stats && this.isLastLink(stats)) bytes += stats.blocks * BLOCK_BYTES;
        if (stats?.isDirectory()) for (const name of namesIn(folder, path)) pending.push(childOf(path, name));
      } catch {
        // A locked folder, such as an overlay's work folder, counts as empty.
      }
    }
    return bytes;
  }

  private isLastLink(stats: Stats): boolean {
    if (stats.isDirectory()) return true;
    const inode = `${stats.dev}:${stats.ino}`;
    // Counted down from the first sight, as the links met earlier may have been removed since.
    const left = (this.linksLeft.get(inode) ?? stats.nlink) - 1;
    if (left > 0) this.linksLeft.set(inode, left);
    else this.linksLeft.delete(inode);
    return left === 0;
  }
}
