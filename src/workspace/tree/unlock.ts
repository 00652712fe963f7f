// Reading what its owner has locked with chmod.
import { chmodSync } from "node:fs";
import { tryRead } from "../../base/try-read.ts";
import { onDisk } from "./paths.ts";
import type { TreeEntry } from "./walk.ts";

/** Give `open` each entry as a walk yields it. Disposing locks them again. */
export function unlocker(root: string): Disposable & { open(entry: TreeEntry): void } {
  const opened = new DisposableStack();
  function open({ path, stats }: TreeEntry): void {
    const needed = stats.isDirectory() ? 0o500 : 0o400;
    if ((stats.mode & needed) === needed || stats.isSymbolicLink()) return;
    chmodSync(onDisk(root, path), stats.mode | needed);
    opened.defer(() => tryRead(() => chmodSync(onDisk(root, path), stats.mode)));
  }
  return { open, [Symbol.dispose]: () => opened.dispose() };
}
