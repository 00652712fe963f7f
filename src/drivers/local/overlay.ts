// What an overlay needs in order to pass for an ordinary folder.
import { dlopen } from "bun:ffi";
import { chmodSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { removedBy } from "../../workspace/snapshot/layers.ts";
import { cString, onDisk, parentOf } from "../../workspace/tree/paths.ts";
import { statAt } from "../../workspace/tree/walk.ts";
import { sandboxOwner } from "../sandbox-user.ts";
import FOLDER_RENAMES from "./folder-renames.pl" with { type: "text" };

/** Where a sandbox sees its upper layers, which tell its guest what has changed. */
export const UPPER_FOLDERS = "/run/tangle/changes";

/** arm64 has no plain `rename`. */
const CALLS =
  process.arch === "arm64"
    ? { architecture: 0xc00000b7, seccomp: 277, ioctl: 29, rename: 0xffff, renameat: 38, renameat2: 276, mknodat: 33 }
    : { architecture: 0xc000003e, seccomp: 317, ioctl: 16, rename: 82, renameat: 264, renameat2: 316, mknodat: 259 };
const AT_FDCWD = -100;
const CHARACTER_DEVICE = 0o20000;

/** How to start a command in which folders can be renamed. With no command after it, `argv` tells whether that works. */
export function renameHelper(dir: string): { file: string; argv(at: string): string[] } | undefined {
  const perl = Bun.which("perl", { PATH: "/usr/bin:/bin" });
  if (!perl) return undefined;
  const file = join(dir, "folder-renames.pl");
  writeFileSync(file, FOLDER_RENAMES, { mode: 0o644 });
  const calls = Object.entries(CALLS).map(([name, number]) => `${name}=${number}`);
  const user = sandboxOwner ? `${sandboxOwner.uid}:${sandboxOwner.gid}` : "-";
  return { file, argv: (at) => [perl, at, calls.join(), user, UPPER_FOLDERS] };
}

/** An overlay hides a lower path behind a device of number 0. Most ways of copying drop those, so they are made at each start. */
export function hideRemovedPaths(layer: string): void {
  const root = join(layer, "workspace");
  const missing = removedBy(layer).filter((path) => !statAt(root, path));
  if (missing.length === 0) return;
  const libc = dlopen("libc.so.6", { syscall: { args: ["i64", "i32", "buffer", "u32", "u32"], returns: "i32" } });
  try {
    for (const path of missing) {
      const [folder, mode = 0o755] = [onDisk(root, parentOf(path)), statAt(root, parentOf(path))?.mode];
      chmodSync(folder, mode | 0o200);
      const status = libc.symbols.syscall(CALLS.mknodat, AT_FDCWD, cString(onDisk(root, path)), CHARACTER_DEVICE, 0);
      chmodSync(folder, mode);
      if (status === 0) continue;
      throw new TangleError("INVALID_STATE", "This sandbox would show files that its source had deleted", {
        cause: `${join(root, path)} cannot be marked as deleted on this file system`,
      });
    }
  } finally {
    libc.close();
  }
}
