import { Tail } from "../base/tail.ts";
import { writeTo } from "../channel/channel.ts";
import type { StartedGuest } from "./driver.ts";

const EXIT_GRACE_MS = 2000;

/** Runs a command that becomes the guest, with the channel on its stdin and stdout. */
export function spawnGuest(
  argv: string[],
  env: Record<string, string>,
): Pick<StartedGuest, "transport" | "stop" | "diagnose"> & { pid: number } {
  const child = Bun.spawn(argv, { env, cwd: "/", stdio: ["pipe", "pipe", "pipe"] });
  const stderr = new Tail(2000);
  const drained = (async () => {
    for await (const bytes of child.stderr) stderr.add(bytes);
  })();
  return {
    pid: child.pid,
    transport: { incoming: child.stdout, write: writeTo(child.stdin) },
    async stop() {
      const killer = setTimeout(() => child.kill("SIGKILL"), EXIT_GRACE_MS);
      try {
        await child.stdin.end();
      } catch {}
      await child.exited;
      clearTimeout(killer);
    },
    async diagnose() {
      await drained;
      return stderr.text().trim() || `it exited with code ${await child.exited}`;
    },
  };
}
