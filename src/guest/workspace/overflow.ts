// After a sandbox has passed its disk limit, capturing what overflowed it would fill the disk twice more.
import { FILE_BYTES, MIB } from "../../limits/machine.ts";
import type { TreeEntry } from "../../workspace/tree/walk.ts";

/** Changes smaller than this share of what overflowed did not cause it. */
const HARMLESS_SHARE = 1 / 4;
const MAX_KEPT_BYTES = 16 * MIB;

const sizeOf = ({ stats }: TreeEntry): number => Math.max(stats.size, FILE_BYTES);

export const bytesIn = (files: readonly TreeEntry[]): number => files.reduce((sum, file) => sum + sizeOf(file), 0);

export const isOverflow = (bytes: number, overflowBytes = Number.POSITIVE_INFINITY): boolean =>
  bytes > overflowBytes * HARMLESS_SHARE;

/** The changed files to leave out, largest first, so that the small ones still come back. */
export function overflowingFiles(changed: readonly TreeEntry[], overflowBytes: number | undefined): string[] {
  let total = bytesIn(changed);
  if (!isOverflow(total, overflowBytes)) return [];
  const paths: string[] = [];
  // Of files that are equally small, a flood's are likely to be the newest.
  for (const file of changed.toSorted((a, b) => sizeOf(b) - sizeOf(a) || b.stats.ctimeMs - a.stats.ctimeMs)) {
    if (total <= MAX_KEPT_BYTES && !isOverflow(total, overflowBytes)) break;
    total -= sizeOf(file);
    paths.push(file.path);
  }
  return paths;
}
