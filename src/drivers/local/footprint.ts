import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { firstChildOf } from "../../base/process-tree.ts";
import { type Footprint, processesIn } from "../../limits/footprint.ts";
import { memoryGroupOf } from "../../limits/machine.ts";
import type { SandboxSpec } from "../driver.ts";
import { filesInCopy } from "../private-copy.ts";
import { changesFolder } from "./files.ts";

export const TEMP_FOLDERS = ["/dev/shm", "/tmp", "/var/tmp"];
/** In the sandbox, process 1 is bubblewrap's and process 2 is the guest. */
const GUEST_PID = 2;

/** The engine sees the sandbox's own `/proc` and tmpfs mounts through the root of its first process. */
export function localFootprint(spec: SandboxSpec, bubblewrapPid: number, hasOwnGroup: boolean): Footprint {
  const firstPid = firstChildOf(bubblewrapPid);
  const root = `/proc/${firstPid}/root`;
  const changes = changesFolder(spec);
  return {
    ...(existsSync(changes) ? { folders: [changes], filledAtMs: 0 } : filesInCopy(spec)),
    memoryFolders: ["/dev", ...TEMP_FOLDERS].map((folder) => join(root, folder)),
    processes: () => processesIn(join(root, "proc")).filter((folder) => Number(basename(folder)) > GUEST_PID),
    memoryGroup: hasOwnGroup ? memoryGroupOf(firstPid) : undefined,
    kill() {
      try {
        // The kernel then kills all the others.
        process.kill(firstPid, "SIGKILL");
      } catch {}
    },
  };
}
