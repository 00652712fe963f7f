// Ends what a job has left behind, even if it has left its session and dropped its variables.
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { TangleError } from "../base/errors.ts";
import { tryRead } from "../base/try-read.ts";
import type { LeftBehind } from "../channel/every-process.ts";
import { processesIn } from "../limits/footprint.ts";
import { openIn, tcpListeners } from "./sockets.ts";

const GIVE_UP_MS = 10_000;
const MAX_NAMES = 5;

/** Only for a guest with its own process ids, in which all that came before it is the runtime's. */
const leftBehind = (): number[] =>
  Array.from(processesIn("/proc"), (folder) => Number(basename(folder))).filter((pid) => pid > process.pid);

function servedPorts(): number[] {
  const open = openIn(leftBehind());
  return [...new Set(tcpListeners().flatMap(({ socket, port }) => (open.has(socket) ? port : [])))];
}

export async function endAll(unlessServing = false): Promise<LeftBehind> {
  const ports = unlessServing ? servedPorts() : [];
  if (ports.length > 0) return { ended: [], ports };
  const names = new Set<string>();
  // One that forks and exits can slip past a single look.
  for (let giveUpAt = performance.now() + GIVE_UP_MS, emptyLooks = 0; emptyLooks < 3; ) {
    emptyLooks++;
    for (const pid of leftBehind()) {
      const name = tryRead(() => readFileSync(`/proc/${pid}/comm`, "utf8").trim());
      if (name && names.size < MAX_NAMES) names.add(name);
      tryRead(() => process.kill(pid, "SIGKILL"));
      emptyLooks = 0;
    }
    if (performance.now() > giveUpAt)
      throw new TangleError("SANDBOX_LOST", "The sandbox's processes could not be ended");
    if (emptyLooks === 0) await Bun.sleep(2);
  }
  return { ended: [...names], ports };
}
