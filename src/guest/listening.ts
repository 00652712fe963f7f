// Tells when a service is ready.
import { sessionMembers } from "../base/process-tree.ts";
import { openIn, tcpListeners, unixListeners } from "./sockets.ts";

const POLL_MS = 50;

function isListening(leader: number): boolean {
  const sockets = [...tcpListeners().map(({ socket }) => socket), ...unixListeners()];
  // A daemon has left the session, so a command that starts one and then fills it is waited for to its end.
  const open = openIn(sessionMembers(leader));
  return sockets.some((socket) => open.has(socket));
}

/** The command's exit code, or 0 once it listens on a socket. */
export async function untilReady(leader: number, exited: Promise<number>): Promise<number> {
  while (true) {
    const exitCode = await Promise.race([exited, Bun.sleep(POLL_MS)]);
    if (exitCode !== undefined) return exitCode;
    if (isListening(leader)) return 0;
  }
}
