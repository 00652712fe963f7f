// Only one apply or undo at a time may work on a project.
import { closeSync, openSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { tryLock } from "./system-calls.ts";

export interface Lock extends Disposable {
  fd: number;
}

const QUIET_WAIT_MS = 1000;

/** The lock is on the folder itself: it leaves no file behind, and holds against other users and Tangle homes. */
export async function lockFolder(folder: string, onWait?: () => void, signal?: AbortSignal): Promise<Lock> {
  const fd = openSync(folder, "r");
  const notice = setTimeout(() => onWait?.(), QUIET_WAIT_MS);
  try {
    while (!tryLock(fd)) await sleep(10, undefined, { signal });
    return { fd, [Symbol.dispose]: () => closeSync(fd) };
  } catch (thrown) {
    closeSync(fd);
    throw thrown;
  } finally {
    clearTimeout(notice);
  }
}
