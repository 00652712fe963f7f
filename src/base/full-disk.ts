// Telling that a disk is full, and the room that is held back for getting out of that.
import { existsSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { diskFull, type TangleError } from "./errors.ts";
import { tryRead } from "./try-read.ts";

/** A write that fails may leave a little unused. */
const FULL_BELOW_BYTES = 256 * 1024;
/** Enough for an engine to start, look at its sandboxes and record what it removes. */
export const RESERVE_BYTES = 2 * 1024 * 1024;

export function freeBytes(folder: string): number {
  const disk = tryRead(() => statfsSync(folder));
  // Some network and FUSE file systems report no size at all.
  return disk?.blocks ? disk.bavail * disk.bsize : Number.POSITIVE_INFINITY;
}

/** For a failure that does not say why: the error to give in its place, if `folder` has no room. */
export const fullDiskAt = (folder: string): TangleError | undefined =>
  freeBytes(folder) < FULL_BELOW_BYTES ? diskFull(`there is no room in ${folder}`) : undefined;

const reserveIn = (home: string): string => join(home, "engine.reserve");

export function keepReserve(home: string): void {
  if (existsSync(reserveIn(home)) || freeBytes(home) < 3 * RESERVE_BYTES) return;
  try {
    // Zeros would take no room on a file system that compresses.
    writeFileSync(reserveIn(home), crypto.getRandomValues(new Uint8Array(RESERVE_BYTES)));
  } catch {
    rmSync(reserveIn(home), { force: true });
  }
}

export function spendReserveIfNeeded(home: string): void {
  if (freeBytes(home) < RESERVE_BYTES) rmSync(reserveIn(home), { force: true });
}
