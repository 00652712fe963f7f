// What applying needs of the kernel, and node:fs does not offer.

import { dlopen, type Pointer, read } from "bun:ffi";
import { statfsSync } from "node:fs";
import { getSystemErrorName } from "node:util";
import { cString } from "../tree/paths.ts";

export type DiskPath = string | Buffer;

const AT_FDCWD = -100;
const LOCK_EX_NB = 6;
const F_SETLEASE = 1024;
const [F_RDLCK, F_UNLCK] = [0, 2];
/** By number, because only the newest musl has a function for it. */
const SYS_RENAMEAT2 = process.arch === "arm64" ? 276 : 316;
/** NFS and SMB refuse a lease whenever their server has not granted one. */
const NETWORK_FILE_SYSTEMS = [0x6969, 0xfe534d42, 0xff534d42];

interface Kernel {
  errno(): unknown;
  flock(fd: number, operation: number): number;
  exchange(one: Buffer, other: Buffer): number;
  renameIfAbsent(from: Buffer, to: Buffer): number;
  setLease?(fd: number, kind: number): number;
}

const FLOCK = { args: ["i32", "i32"], returns: "i32" } as const;

function linux(): Kernel {
  // musl answers to this name too.
  const { symbols } = dlopen("libc.so.6", {
    __errno_location: { returns: "ptr" },
    flock: FLOCK,
    fcntl: { args: ["i32", "i32", "i32"], returns: "i32" },
    syscall: { args: ["i64", "i32", "buffer", "i32", "buffer", "u32"], returns: "i32" },
  });
  // Sent to the holder of a lease when somebody opens the file, and fatal by default.
  process.on("SIGIO", () => {});
  return {
    errno: symbols.__errno_location,
    flock: symbols.flock,
    exchange: (one, other) => symbols.syscall(SYS_RENAMEAT2, AT_FDCWD, one, AT_FDCWD, other, 2),
    renameIfAbsent: (from, to) => symbols.syscall(SYS_RENAMEAT2, AT_FDCWD, from, AT_FDCWD, to, 1),
    setLease: (fd, kind) => symbols.fcntl(fd, F_SETLEASE, kind),
  };
}

function macOS(): Kernel {
  const { symbols } = dlopen("/usr/lib/libSystem.B.dylib", {
    __error: { returns: "ptr" },
    flock: FLOCK,
    renamex_np: { args: ["buffer", "buffer", "u32"], returns: "i32" },
  });
  return {
    errno: symbols.__error,
    flock: symbols.flock,
    exchange: (one, other) => symbols.renamex_np(one, other, 2),
    renameIfAbsent: (from, to) => symbols.renamex_np(from, to, 4),
  };
}

const kernel: Kernel = process.platform === "darwin" ? macOS() : linux();

const lastError = (): string => getSystemErrorName(-read.i32(kernel.errno() as Pointer));

/** False where the file system cannot do it. Other failures are thrown as node:fs would. */
function renamed(result: number, to: DiskPath): boolean {
  if (result === 0) return true;
  const code = lastError();
  if (["EINVAL", "ENOSYS", "ENOTSUP"].includes(code)) return false;
  throw Object.assign(new Error(`${code}: ${to} cannot be replaced`), { code });
}

/** Makes two paths trade their files in one step. */
export const exchange = (one: DiskPath, other: DiskPath): boolean =>
  renamed(kernel.exchange(cString(one), cString(other)), other);

/** Throws EEXIST rather than replace a file. */
export const renameIfAbsent = (from: DiskPath, to: DiskPath): boolean =>
  renamed(kernel.renameIfAbsent(cString(from), cString(to)), to);

/** False while somebody else has the lock. It is freed when the last process with `fd` ends, however it does. */
export const tryLock = (fd: number): boolean => kernel.flock(fd, LOCK_EX_NB) === 0 || lastError() !== "EAGAIN";

/** Linux refuses a read lease on a file that anybody has open for writing. False where we cannot tell. */
export function isOpenForWriting(fd: number, path: DiskPath): boolean {
  if (!kernel.setLease) return false;
  if (kernel.setLease(fd, F_RDLCK) !== 0) {
    return lastError() === "EAGAIN" && !NETWORK_FILE_SYSTEMS.includes(statfsSync(path).type);
  }
  kernel.setLease(fd, F_UNLCK);
  return false;
}
