// After a sandbox has passed its disk limit, capturing what overflowed it would fill the disk twice more.

import { FILE_BYTES, MIB } from "../../limits/machine.ts";
import { type Git, tryGit } from "../../workspace/git/run.ts";
import type { TreeEntry } from "../../workspace/tree/walk.ts";

/** Changes smaller than this share of what overflowed are not what did it. */
const HARMLESS_SHARE = 1 / 4;
const MAX_KEPT_BYTES = 16 * MIB;

const sizeOf = ({ stats }: TreeEntry): number => Math.max(stats.size, FILE_BYTES);

/** The changed files to leave out, largest first, so that the small ones still come back. */
export function overflowingFiles(changed: readonly TreeEntry[], overflowBytes: number): string[] {
  const harmless = overflowBytes * HARMLESS_SHARE;
  let total = changed.reduce((sum, file) => sum + sizeOf(file), 0);
  if (total <= harmless) return [];
  const paths: string[] = [];
  // Of files that are equally small, a flood's are likely to be the newest.
  for (const file of changed.toSorted((a, b) => sizeOf(b) - sizeOf(a) || b.stats.ctimeMs - a.stats.ctimeMs)) {
    if (total <= Math.min(harmless, MAX_KEPT_BYTES)) break;
    total -= sizeOf(file);
    paths.push(file.path);
  }
  return paths;
}

export async function commitsOverflow(git: Git, base: string, head: string, overflowBytes: number): Promise<boolean> {
  const bytes = await tryGit(git, ["rev-list", "--objects", "--disk-usage", head, `^${base}`, "--"]);
  return Number(bytes) > overflowBytes * HARMLESS_SHARE;
}
