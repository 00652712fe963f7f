// Tells when a service is ready.
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { sessionMembers } from "../base/process-tree.ts";
import { tryRead } from "../base/try-read.ts";

const POLL_MS = 50;
/** Each captures the inode of a socket that listens. */
const TCP_LISTENER = /^ *\d+: \S+ \S+ 0A(?: +\S+){5} +(\d+)/gm;
const LISTENERS = { tcp: TCP_LISTENER, tcp6: TCP_LISTENER, unix: /^\S+ \S+ \S+ 00010000 \S+ \S+ +(\d+)/gm };

function isListening(leader: number): boolean {
  const sockets = Object.entries(LISTENERS).flatMap(([table, pattern]) => {
    const text = tryRead(() => readFileSync(`/proc/net/${table}`, "latin1")) ?? "";
    return Array.from(text.matchAll(pattern), ([, inode]) => `socket:[${inode}]`);
  });
  // A daemon has left the session, so a command that starts one and then fills it is waited for to its end.
  return sessionMembers(leader).some((pid) => {
    const open = tryRead(() => readdirSync(`/proc/${pid}/fd`)) ?? [];
    return open.some((fd) => sockets.includes(tryRead(() => readlinkSync(`/proc/${pid}/fd/${fd}`)) ?? ""));
  });
}

/** The command's exit code, or 0 once it listens on a socket. */
export async function untilReady(leader: number, exited: Promise<number>): Promise<number> {
  while (true) {
    const exitCode = await Promise.race([exited, Bun.sleep(POLL_MS)]);
    if (exitCode !== undefined) return exitCode;
    if (isListening(leader)) return 0;
  }
}
