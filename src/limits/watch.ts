// Holds sandboxes to their limits, and keeps them together from exhausting the machine.
// The engine watches those on its own machine. A guest in a container or a pod watches its own.
import { Disk, FASTEST_BYTES_PER_MS } from "./disk.ts";
import { bytesInMemoryFolders, type Footprint, measureFiles, measureMemory, memoryKillsIn } from "./footprint.ts";
import { freeMemory, GIB, type MemoryCap, MIB } from "./machine.ts";

interface Use {
  bytes: number;
  /** How much of that is recent. */
  growth: number;
}

/** A sandbox is not blamed if it grows by less than this share of the fastest one's growth, or of `leastBytes`. */
const CALM_SHARE = 1 / 8;

/** Which sandbox to stop when the machine runs short: the largest of those that are growing fast, if any is. */
function findCulprit<T>(suspects: T[], useOf: (suspect: T) => Use, leastBytes: number): T | undefined {
  const large = suspects.filter((one) => useOf(one).bytes >= leastBytes);
  const fastest = Math.max(leastBytes, ...large.map((one) => useOf(one).growth));
  const growing = large.filter((one) => useOf(one).growth >= fastest * CALM_SHARE);
  return growing.sort((a, b) => useOf(b).bytes - useOf(a).bytes)[0];
}

export interface Limits {
  /** Absent where memory cannot be measured. */
  memoryMB?: number;
  diskGB: number;
}

export interface Breach {
  resource: "memory" | "disk";
  /** Unknown when the kernel enforced the limit. */
  usedBytes?: number;
  /** What the machine had left, if that was the trouble and not the sandbox's own limit. */
  freeBytes?: number;
}

const MIN_PAUSE_MS = 20;
const MAX_PAUSE_MS = 1000;
/** After measuring a sandbox, wait at least this many times as long as that took. */
const REST_FACTOR = 5;
/** Files are counted again only once this share of the limit may have been written. */
const RECOUNT_SHARE = 0.05;
/** Others' deletions can hide a rise, so files are also counted now and then, for at most this share of the time. */
const ROUTINE_COUNT_SHARE = 0.01;
const ROUTINE_COUNT_PAUSE_MS = 2000;
/** What a sandbox that starts near or over its limit may still write, so that it can be looked at and cleared up. */
const MAX_GRACE_BYTES = 64 * MIB;
const NEAR_LIMIT_BYTES = 256 * MIB;
const MEMORY_GROWTH_HALF_LIFE_MS = 5000;
/** Time for a stopped sandbox's memory to come back, before another is blamed. */
const MEMORY_RETURN_MS = 200;

const pauseFor = (headroomBytes: number): number =>
  Math.min(Math.max(headroomBytes / FASTEST_BYTES_PER_MS, MIN_PAUSE_MS), MAX_PAUSE_MS);

/** One running sandbox. It costs nothing while the guest has no request and no other process runs there. */
export class Watch {
  /** Each of its disks, with a folder that is on it. */
  readonly disks: Map<Disk, string>;
  memory: Use = { bytes: 0, growth: 0 };
  /** What it has written since it started, as of the last count. */
  files: Use = { bytes: 0, growth: 0 };
  countMs = 0;
  lookAt = 0;
  /** Set once it has been stopped for a breach. */
  breach?: Breach;
  /** Called when its memory comes near the limit, and when it falls back. */
  onNearLimit?: (isNear: boolean) => void;
  private isNearLimit = false;
  /** File times come from a clock that lags by up to 10 ms. */
  private readonly startedAtMs = Date.now() - 10;
  private readonly killsBefore: number;
  private requests = 0;
  private lookedAt = 0;
  private closed = false;
  private counting?: Promise<void>;
  /** As of the last count: the room that was left, the disks' `written`, and the bytes in memory folders. */
  private counted = { room: 0, written: 0, inFolders: 0, at: performance.now() };

  constructor(
    private readonly watcher: Watcher,
    private readonly footprint: Footprint,
    readonly limits: Limits,
    private readonly onBreach: (breach: Breach) => void,
  ) {
    this.disks = new Map(footprint.folders.map((folder) => [Disk.at(folder), folder]));
    this.killsBefore = memoryKillsIn(footprint.memoryGroup);
    this.sampleDisks();
    this.counted.written = this.written;
  }

  /** Keeps watching until `over` aborts, and then for as long as a process is left. */
  during(over: AbortSignal): void {
    if (this.closed) return;
    this.requests++;
    over.addEventListener("abort", () => this.requests--);
    this.sampleDisks();
    this.watcher.wake(this);
  }

  /** For the end of a command, which may have passed a limit since the last look. */
  async check(): Promise<void> {
    this.sampleDisks();
    this.checkKills();
    const mayBeOver = (): boolean => this.mayBeOver(bytesInMemoryFolders(this.footprint));
    // A count that is under way may have passed the newest files.
    if (mayBeOver()) await this.counting;
    if (mayBeOver()) await this.countFiles();
  }

  checkKills(): void {
    if (memoryKillsIn(this.footprint.memoryGroup) > this.killsBefore) this.stop({ resource: "memory" });
  }

  look(): void {
    const now = performance.now();
    const processes = this.footprint.processes?.();
    const inFolders = bytesInMemoryFolders(this.footprint);
    const memoryLimit = (this.limits.memoryMB ?? Number.POSITIVE_INFINITY) * MIB;
    const bytes = measureMemory(processes ?? [], inFolders, memoryLimit);
    const earlierGrowth = this.memory.growth * 0.5 ** ((now - this.lookedAt) / MEMORY_GROWTH_HALF_LIFE_MS);
    this.memory = { bytes, growth: Math.max(0, earlierGrowth + bytes - this.memory.bytes) };
    this.lookedAt = now;
    this.checkKills();
    const isNear = memoryLimit - bytes < Math.min(memoryLimit * 0.75, Math.max(memoryLimit / 10, NEAR_LIMIT_BYTES));
    if (isNear !== this.isNearLimit) this.onNearLimit?.(isNear);
    this.isNearLimit = isNear;
    if (bytes > memoryLimit) this.stop({ resource: "memory", usedBytes: bytes });

    const isIdle = this.requests === 0 && processes?.length === 0;
    const restedMs = now - this.counted.at;
    const isRoutine = !isIdle && restedMs > Math.max(this.countMs / ROUTINE_COUNT_SHARE, ROUTINE_COUNT_PAUSE_MS);
    if (isRoutine || (this.mayBeOver(inFolders) && (isIdle || restedMs > this.countMs * REST_FACTOR)))
      this.countFiles();
    if (isIdle) this.watcher.sleep(this);
    const diskRoom = Math.max(this.counted.room, this.limits.diskGB * GIB - this.files.bytes);
    const restMs = Math.min((performance.now() - now) * REST_FACTOR, MAX_PAUSE_MS);
    this.lookAt = now + Math.max(pauseFor(Math.min(memoryLimit - bytes, diskRoom)), restMs);
  }

  /** The most that it can have written to its disks since its files were counted. */
  get uncounted(): number {
    return this.written - this.counted.written;
  }

  countFiles(): Promise<void> {
    this.counting ??= this.count().finally(() => (this.counting = undefined));
    return this.counting;
  }

  stop(breach: Breach): void {
    if (this.closed) return;
    this.close();
    this.breach = breach;
    this.footprint.kill();
    this.onBreach(breach);
  }

  close(): void {
    this.closed = true;
    this.watcher.sleep(this);
  }

  private get written(): number {
    return [...this.disks.keys()].reduce((sum, disk) => sum + disk.written, 0);
  }

  private sampleDisks(): void {
    for (const [disk, folder] of this.disks) disk.sample(folder);
  }

  private mayBeOver(inFolders: number): boolean {
    const mostAdded = this.uncounted + inFolders - this.counted.inFolders;
    return !this.closed && mostAdded > Math.max(this.counted.room, this.limits.diskGB * GIB * RECOUNT_SHARE);
  }

  private async count(): Promise<void> {
    const { written } = this;
    const began = performance.now();
    const { total, old } = await measureFiles(this.footprint, this.startedAtMs);
    const inFolders = bytesInMemoryFolders(this.footprint);
    const allowed = Math.max(this.limits.diskGB * GIB, old + Math.min(old / 2, MAX_GRACE_BYTES));
    const usedBytes = total + inFolders;
    this.counted = { room: allowed - usedBytes, written, inFolders, at: performance.now() };
    this.countMs = this.counted.at - began;
    this.files = { bytes: total - old, growth: total - old - this.files.bytes };
    if (usedBytes > allowed) this.stop({ resource: "disk", usedBytes });
  }
}

/** One timer for all of a machine's sandboxes, which runs faster as room gets short. */
export class Watcher {
  private readonly awake = new Set<Watch>();
  private readonly relieving = new Set<Disk>();
  private readonly memoryReserve: number;
  private memoryBackAt = 0;
  private timer?: Timer;
  private tickAt = Number.POSITIVE_INFINITY;

  constructor(readonly memory: MemoryCap) {
    this.memoryReserve = Math.min(memory.bytes / 10, GIB);
  }

  wake(watch: Watch): void {
    this.awake.add(watch);
    this.tickBy(Math.max(watch.lookAt, performance.now() + MIN_PAUSE_MS));
  }

  sleep(watch: Watch): void {
    this.awake.delete(watch);
  }

  private tickBy(time: number): void {
    if (time >= this.tickAt) return;
    clearTimeout(this.timer);
    this.tickAt = time;
    this.timer = setTimeout(() => this.tick(), time - performance.now()).unref();
  }

  private tick(): void {
    const now = performance.now();
    this.tickAt = Number.POSITIVE_INFINITY;
    const disks = new Map([...this.awake].flatMap((watch) => [...watch.disks]));
    for (const [disk, folder] of disks) disk.sample(folder);
    // Those that are nearly due come along, so that many sandboxes share few ticks.
    for (const watch of this.awake) if (watch.lookAt <= now + MIN_PAUSE_MS) watch.look();
    if (this.awake.size === 0) return;
    const headrooms = [this.guardMemory(), ...[...disks.keys()].map((disk) => this.guardDisk(disk))];
    const looks = [...this.awake].map(({ lookAt }) => lookAt);
    this.tickBy(Math.min(now + pauseFor(Math.min(...headrooms)), ...looks));
  }

  /** Returns the headroom. */
  private guardMemory(): number {
    const freeBytes = freeMemory(this.memory);
    const headroom = freeBytes - this.memoryReserve;
    if (headroom > 0 || performance.now() < this.memoryBackAt) return headroom;
    for (const watch of this.awake) watch.look();
    const culprit = findCulprit([...this.awake], ({ memory }) => memory, this.memoryReserve / 2);
    culprit?.stop({ resource: "memory", usedBytes: culprit.memory.bytes, freeBytes });
    this.memoryBackAt = performance.now() + MEMORY_RETURN_MS;
    return headroom;
  }

  /** Returns the headroom. Files are counted each time that half of it goes, so the last two counts show who grows. */
  private guardDisk(disk: Disk): number {
    const writers = [...this.awake].filter(({ disks }) => disks.has(disk));
    const reactionMs = writers.reduce((sum, { countMs }) => sum + countMs, 2 * MIN_PAUSE_MS);
    const headroom = disk.headroom(reactionMs);
    const isDue = writers.some(({ uncounted }) => uncounted > Math.max(headroom, disk.leastBlamed));
    if (!isDue || this.relieving.has(disk)) return headroom;
    this.relieving.add(disk);
    Promise.all(writers.map((watch) => watch.countFiles())).then(() => {
      this.relieving.delete(disk);
      if (headroom > 0) return;
      const culprit = findCulprit(writers, ({ files }) => files, disk.leastBlamed);
      culprit?.stop({ resource: "disk", usedBytes: culprit.files.bytes, freeBytes: disk.free });
      if (culprit) disk.lowerReserve();
    });
    return headroom;
  }
}
