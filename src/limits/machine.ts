// How much memory and disk the machine has, and the default limits that follow from that.
import { readFileSync, statfsSync } from "node:fs";
import { totalmem } from "node:os";
import { dirname, join } from "node:path";
import { tryRead } from "../base/try-read.ts";

export const MIB = 2 ** 20;
export const GIB = 2 ** 30;
export const CGROUPS = "/sys/fs/cgroup";

/** Empty where the file is missing, as it is once its process has ended. */
export const readKernelFile = (path: string): string => tryRead(() => readFileSync(path, "latin1")) ?? "";

/** The sum of the figures on the lines with these names, as in `/proc/meminfo` or `memory.stat`. */
export function sumOfLines(text: string, ...names: string[]): number {
  const lines = text.matchAll(new RegExp(`^(?:${names.join("|")}):?\\s+(\\d+)`, "gm"));
  return [...lines].reduce((sum, [, figure]) => sum + Number(figure), 0);
}

/** The folder of the control group that accounts for a process's memory, under cgroup v1 or v2. */
export function memoryGroupOf(pid: number | "self"): string {
  const groups = readKernelFile(`/proc/${pid}/cgroup`);
  const v1 = groups.match(/^\d+:memory:(.*)$/m)?.[1];
  return v1 ? join(CGROUPS, "memory", v1) : join(CGROUPS, groups.match(/^0::(.*)$/m)?.[1] ?? "");
}

export interface MemoryCap {
  bytes: number;
  /** The control group that sets it, when that is tighter than the machine. */
  group?: string;
}

/** The most memory that this process and its children can have. */
export function memoryCap(): MemoryCap {
  let cap: MemoryCap = { bytes: totalmem() };
  for (let group = memoryGroupOf("self"); group.startsWith(CGROUPS); group = dirname(group)) {
    const limit = readKernelFile(join(group, "memory.max")) || readKernelFile(join(group, "memory.limit_in_bytes"));
    const bytes = Number.parseInt(limit, 10);
    if (bytes <= cap.bytes) cap = { bytes, group };
  }
  return cap;
}

/** What can still be had before the kernel kills something. */
export function freeMemory({ bytes, group }: MemoryCap): number {
  const meminfo = readKernelFile("/proc/meminfo");
  const onMachine = meminfo ? sumOfLines(meminfo, "MemAvailable", "SwapFree") * 1024 : Number.POSITIVE_INFINITY;
  if (!group) return onMachine;
  const stat = readKernelFile(join(group, "memory.stat"));
  const taken = sumOfLines(stat, "total_rss", "total_shmem") || sumOfLines(stat, "anon", "shmem");
  return Math.min(onMachine, bytes - taken);
}

/** The least that a file counts for, so that a flood of empty ones is noticed. */
export const FILE_BYTES = 4096;

export interface Space {
  size: number;
  free: number;
  /** Never less than the files there count for. */
  used: number;
}

export function spaceAt(folder: string): Space {
  try {
    const { bsize, blocks, bavail, bfree, files, ffree } = statfsSync(folder);
    // A disk is also full when it has no inodes. Each stands for its share of the size.
    const freeShare = Math.min(bavail / blocks, files > 0 ? ffree / files : 1);
    const used = (blocks - bfree) * bsize + (files - ffree) * FILE_BYTES;
    if (blocks > 0) return { size: blocks * bsize, free: freeShare * blocks * bsize, used };
  } catch {}
  // The folder has gone, or is on a network or FUSE file system that reports no size.
  return { size: Number.POSITIVE_INFINITY, free: Number.POSITIVE_INFINITY, used: 0 };
}

/** Half of a large machine's memory, and up to three quarters of a small one's. */
export function defaultMemoryMB(totalBytes: number): number {
  return Math.floor(Math.max(totalBytes / 2, Math.min(totalBytes * 0.75, 8 * GIB)) / MIB);
}

/** Half of what is free, in steps of a quarter of a GB. */
export function defaultDiskGB(folder: string): number {
  const quarters = Math.round((spaceAt(folder).free / 2 / GIB) * 4);
  return Math.min(Math.max(quarters, 1) / 4, 1024);
}
