// An overlay marks a folder that was deleted and made again with an extended attribute, which most ways of copying
// drop. The deleted files would then reappear. So a plain file lists such folders too.
import { dlopen, type Library } from "bun:ffi";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { ancestorsOf, childOf, cString, onDisk } from "../../workspace/tree/paths.ts";
import { namesIn, pacer, statAt } from "../../workspace/tree/walk.ts";

/** Bubblewrap mounts with `userxattr`, hence the prefix. */
const OPAQUE = cString("user.overlay.opaque");
const YES = Buffer.from("y");

const XATTR_CALLS = {
  lgetxattr: { args: ["buffer", "buffer", "buffer", "u64"], returns: "i32" },
  lsetxattr: { args: ["buffer", "buffer", "buffer", "u64", "i32"], returns: "i32" },
} as const;
type Libc = Library<typeof XATTR_CALLS>["symbols"];
let loaded: Libc | undefined;
const libc = (): Libc => (loaded ??= dlopen("libc.so.6", XATTR_CALLS).symbols);

function isMarked(folder: string | Buffer): boolean {
  const value = Buffer.alloc(1);
  return libc().lgetxattr(cString(folder), OPAQUE, value, 1) === 1 && value.equals(YES);
}

const listFile = (changes: string): string => `${changes}.replaced.json`;
const isFolder = (root: string, path: string): boolean => statAt(root, path)?.isDirectory() === true;

/** Looks only into folders that a layer has too, so all that the sandbox installed or built costs nothing. */
export async function recordReplacedFolders(changes: string, layers: string[]): Promise<void> {
  const pace = pacer();
  const replaced: string[] = [];
  const pending = namesIn(changes, "");
  for (const path of pending) {
    await pace();
    try {
      if (!isFolder(changes, path) || !layers.some((layer) => isFolder(layer, path))) continue;
      if (isMarked(onDisk(changes, path))) replaced.push(path);
      else for (const name of namesIn(changes, path)) pending.push(childOf(path, name));
    } catch {
      // A folder that the agent locked must not keep the rest off the list.
    }
  }
  if (replaced.length === 0) return;
  writeFileSync(`${listFile(changes)}.partial`, JSON.stringify(replaced));
  renameSync(`${listFile(changes)}.partial`, listFile(changes));
}

/** An old list is safe to follow: a folder that has once been replaced never shows the layers' files again. */
export function markReplacedFolders(changes: string): void {
  if (!existsSync(listFile(changes))) return;
  const replaced: string[] = JSON.parse(readFileSync(listFile(changes), "utf8"));
  for (const path of replaced) {
    const folder = onDisk(changes, path);
    const isStillThere = [...ancestorsOf(path), path].every((at) => isFolder(changes, at));
    if (!isStillThere || isMarked(folder) || libc().lsetxattr(cString(folder), OPAQUE, YES, 1, 0) === 0) continue;
    throw new TangleError("INVALID_STATE", "This sandbox would show files that it had deleted", {
      cause: `${join(changes, path)} lost an extended attribute when it was copied, and it cannot be set here`,
      nextStep: "Copy the Tangle home again with cp -a, to a file system that has extended attributes.",
    });
  }
}
