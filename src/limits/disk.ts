import { deviceOf } from "./footprint.ts";
import { GIB, MIB, spaceAt } from "./machine.ts";

/** The fastest that a runaway is taken to fill memory or a disk. */
export const FASTEST_BYTES_PER_MS = 4 * MIB;

const disks = new Map<number | undefined, Disk>();

/** A file system that sandboxes write to. Its totals cost one system call, and tell when files are worth counting. */
export class Disk {
  /** The sum of every rise in its use, whoever caused it. A sandbox has grown by more only if others deleted files meanwhile. */
  written = 0;
  free = Number.POSITIVE_INFINITY;
  /** The room that sandboxes must leave. */
  reserve = 0;
  /** A sandbox that has written less than this is never blamed for filling it. */
  leastBlamed = 0;
  private bytesPerMs = 0;
  private last?: { used: number; at: number };

  static at(folder: string): Disk {
    const device = deviceOf(folder);
    const disk = disks.get(device) ?? new Disk();
    disks.set(device, disk);
    return disk;
  }

  sample(folder: string): void {
    const { size, free, used } = spaceAt(folder);
    if (!Number.isFinite(size)) return;
    const at = performance.now();
    const last = this.last ?? { used, at };
    const rise = Math.max(0, used - last.used);
    const usualReserve = Math.min(size / 8, 2 * GIB);
    this.written += rise;
    this.bytesPerMs = Math.min(rise / Math.max(at - last.at, 1), FASTEST_BYTES_PER_MS);
    this.free = free;
    this.reserve = Math.min(usualReserve, Math.max(this.reserve, free / 2));
    this.leastBlamed = Math.max(usualReserve / 8, 16 * MIB);
    this.last = { used, at };
  }

  /** How much more may be written, as it will be in `ms` at the present rate. */
  headroom(ms: number): number {
    return this.free - this.reserve - this.bytesPerMs * ms;
  }

  /** A stopped sandbox's files stay, so the others may use half of what it left. */
  lowerReserve(): void {
    this.reserve = Math.min(this.reserve, this.free / 2);
  }
}
