// Only one apply or undo at a time may work on a project.

import { setTimeout as sleep } from "node:timers/promises";
import { type OpenFile, openAt } from "../tree/walk.ts";
import { tryLock } from "./system-calls.ts";

const QUIET_WAIT_MS = 1000;

/** The lock is on the folder itself: it leaves no file behind, and holds against other users and Tangle homes. */
export async function lockFolder(folder: string, onWait?: () => void, signal?: AbortSignal): Promise<OpenFile> {
  const lock = openAt(folder, "");
  const notice = setTimeout(() => onWait?.(), QUIET_WAIT_MS);
  try {
    while (!tryLock(lock.fd)) await sleep(10, undefined, { signal });
    return lock;
  } catch (thrown) {
    lock[Symbol.dispose]();
    throw thrown;
  } finally {
    clearTimeout(notice);
  }
}
