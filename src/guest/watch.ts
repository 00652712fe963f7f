// A container or a pod is out of the engine's sight, so its guest watches the limits.
import { existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { totalmem } from "node:os";
import { dirname, join } from "node:path";
import type { Layout, WatchLimits } from "../channel/protocol.ts";
import type { Stream } from "../channel/stream.ts";
import { type Footprint, processesIn } from "../limits/footprint.ts";
import { CGROUPS, defaultDiskGB, defaultMemoryMB, MIB, memoryCap, memoryGroupOf } from "../limits/machine.ts";
import { Watch, Watcher } from "../limits/watch.ts";

/** When the first watch began, by this machine's clock. */
function filledAt(home: string): number {
  const mark = join(home, ".tangle", "filled");
  try {
    mkdirSync(dirname(mark), { recursive: true });
    if (!existsSync(mark)) writeFileSync(mark, "");
    return statSync(mark).ctimeMs;
  } catch {
    // A full disk must not keep the user out.
    return Date.now();
  }
}

/** Only a task's guest is root, which can write anywhere. */
function writableFolders({ workspace, home }: Layout): string[] {
  if (process.getuid?.() !== 0) return [workspace, home, "/tmp", "/var/tmp"].filter(existsSync);
  const tops = readdirSync("/").filter((name) => !["proc", "sys", "dev"].includes(name));
  return tops.map((name) => `/${name}`).filter(existsSync);
}

export function watchLimits(request: WatchLimits, stream: Stream, layout: Layout, kill: Footprint["kill"]): Watch {
  const { bytes: capBytes, group } = memoryCap();
  const helpers = new Set(processesIn("/proc"));
  const footprint: Footprint = {
    get folders() {
      return writableFolders(layout);
    },
    filledAtMs: filledAt(layout.home),
    memoryFolders: ["/dev/shm"],
    processes: () => processesIn("/proc").filter((folder) => !helpers.has(folder)),
    // Under cgroup v1 a container sees its own group at the top, whatever its path is said to be.
    memoryGroup: group && [memoryGroupOf("self"), join(CGROUPS, "memory")].find(existsSync),
    kill,
  };
  const limits = {
    memoryMB: request.memoryMB ?? (group ? Math.floor(capBytes / MIB) : defaultMemoryMB(capBytes)),
    diskGB:
      request.diskGB ??
      Math.max(defaultDiskGB(existsSync(layout.workspace) ? layout.workspace : "/"), request.leastDiskGB ?? 0),
  };
  const tell = (message: object): void => void stream.send(message).catch(() => {});
  tell(limits);
  const watch = new Watch(new Watcher({ bytes: totalmem() }), footprint, limits, tell);
  watch.onNearLimit = (isNearLimit) => tell({ isNearLimit });
  return watch;
}
