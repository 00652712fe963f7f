// Which sockets listen, and which processes hold them. A socket goes by its link in `/proc/<pid>/fd`.
import { readdirSync, readlinkSync } from "node:fs";
import { tryRead } from "../base/try-read.ts";
import { readKernelFile } from "../limits/machine.ts";

/** Captures the port and the inode. */
const TCP_LISTENER = /^ *\d+: \S+:(\w+) \S+ 0A(?: +\S+){5} +(\d+)/gm;
/** Captures the inode. */
const UNIX_LISTENER = /^\S+ \S+ \S+ 00010000 \S+ \S+ +(\d+)/gm;

export function tcpListeners(): { socket: string; port: number }[] {
  const rows = (readKernelFile("/proc/net/tcp") + readKernelFile("/proc/net/tcp6")).matchAll(TCP_LISTENER);
  return Array.from(rows, ([, port, inode]) => ({ socket: `socket:[${inode}]`, port: Number(`0x${port}`) }));
}

export const unixListeners = (): string[] =>
  Array.from(readKernelFile("/proc/net/unix").matchAll(UNIX_LISTENER), ([, inode]) => `socket:[${inode}]`);

/** All that the processes have open, sockets among them. */
export function openIn(pids: readonly (number | string)[]): Set<string | undefined> {
  const links = pids.flatMap((pid) =>
    (tryRead(() => readdirSync(`/proc/${pid}/fd`)) ?? []).map((fd) => `/proc/${pid}/fd/${fd}`),
  );
  return new Set(links.map((link) => tryRead(() => readlinkSync(link))));
}
