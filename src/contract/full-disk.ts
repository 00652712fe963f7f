import { statfsSync } from "node:fs";
import { diskFull, type TangleError } from "./errors.ts";

/** A write that fails may leave a little unused. */
const FULL_BELOW_BYTES = 256 * 1024;

/** For a failure that does not say why: the error to give in its place, if `folder` has no room. */
export function fullDiskAt(folder: string): TangleError | undefined {
  try {
    const { bavail, bsize, blocks } = statfsSync(folder);
    // Some network and FUSE file systems report no size at all.
    return blocks > 0 && bavail * bsize < FULL_BELOW_BYTES ? diskFull(`there is no room in ${folder}`) : undefined;
  } catch {
    return undefined;
  }
}
