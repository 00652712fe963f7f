// Starting the watch on a sandbox's limits, and telling the user of a breach.
import * as v from "valibot";
import { TangleError } from "../../base/errors.ts";
import { formatCount } from "../../base/format.ts";
import type { Stream } from "../../channel/stream.ts";
import type { SandboxSpec } from "../../drivers/driver.ts";
import type { Footprint } from "../../limits/footprint.ts";
import { defaultDiskGB, defaultMemoryMB, GIB, MIB, memoryCap } from "../../limits/machine.ts";
import { type Breach, type Limits, Watch, Watcher } from "../../limits/watch.ts";

const Figure = v.pipe(v.number(), v.finite());
const GuestLimits = v.object({ memoryMB: Figure, diskGB: Figure });
const NearLimit = v.object({ isNearLimit: v.boolean() });
const GuestBreach = v.object({
  resource: v.picklist(["memory", "disk"]),
  usedBytes: v.optional(Figure),
  freeBytes: v.optional(Figure),
});

type OnBreach = (breach: Breach) => void;

/** One for the process, as a server's engines share a machine. */
let watcher: Watcher | undefined;

export function watchFromEngine(footprint: Footprint, spec: SandboxSpec, onBreach: OnBreach): Watch {
  const { resources, dir, leastDiskGB = 0 } = spec;
  watcher ??= new Watcher(memoryCap());
  const limits = {
    memoryMB: footprint.processes && (resources.memoryMB ?? defaultMemoryMB(watcher.memory.bytes)),
    diskGB: resources.diskGB ?? Math.max(defaultDiskGB(dir), leastDiskGB),
  };
  return new Watch(watcher, footprint, limits, onBreach);
}

/** Takes the stream of a `watch` request, and returns the limits in force. */
export async function followGuestWatch(
  stream: Stream,
  onBreach: OnBreach,
  onNearLimit: (isNear: boolean) => void,
): Promise<Limits> {
  const limits = v.parse(GuestLimits, await stream.message());
  async function follow(): Promise<void> {
    let message = await stream.message();
    for (; v.is(NearLimit, message); message = await stream.message()) onNearLimit(message.isNearLimit);
    onBreach(v.parse(GuestBreach, message));
  }
  follow().catch(() => {});
  return limits;
}

export const isOverLimit = (thrown: unknown): boolean => /^(MEMORY|DISK)_LIMIT$/.test(TangleError.from(thrown).code);

const inMB = (bytes: number): string => `${formatCount(Math.max(0, Math.round(bytes / MIB)))} MB`;
const inUnits = (bytes: number): string => (bytes < GIB ? inMB(bytes) : `${Number((bytes / GIB).toFixed(2))} GB`);

/** `keptId` is given for a sandbox that the user can go back to. */
export function breachError(breach: Breach, { memoryMB = 0, diskGB }: Limits, keptId?: string): TangleError {
  const { resource, usedBytes, freeBytes } = breach;
  const isMemory = resource === "memory";
  const code = isMemory ? "MEMORY_LIMIT" : "DISK_LIMIT";
  const used = usedBytes === undefined ? undefined : inUnits(usedBytes);
  const kept = keptId ? "It was stopped, and its files are kept. " : "";
  if (freeBytes !== undefined) {
    return new TangleError(code, `The sandbox took ${used} of ${resource} while the machine was running out`, {
      cause: `${inUnits(freeBytes)} was left, and it was the largest sandbox that was still growing`,
      nextStep: `${kept}Make room or run fewer at once: a higher --${resource} would not help.`,
      details: { ...breach },
    });
  }
  const [limit, figure] = isMemory ? [memoryMB, `${formatCount(memoryMB)} MB`] : [diskGB, `${diskGB} GB`];
  return new TangleError(code, `The sandbox passed its ${resource} limit of ${figure} (--${resource})`, {
    cause: used && `its ${isMemory ? "processes" : "files"} took ${used}`,
    nextStep: `${kept}If the work needs that much, raise --${resource}.`,
    fix: keptId && `tangle sandbox resume ${keptId} --${resource} ${limit * 2}`,
    details: { ...breach, limitBytes: Math.round(limit * (isMemory ? MIB : GIB)) },
  });
}
