// Measuring what one sandbox takes of the machine.
import { readlinkSync, type Stats, statSync } from "node:fs";
import { join } from "node:path";
import { tryRead } from "../base/try-read.ts";
import { childOf } from "../workspace/tree/paths.ts";
import { namesIn, pacer, statAt } from "../workspace/tree/walk.ts";
import { FILE_BYTES, readKernelFile, spaceAt, sumOfLines } from "./machine.ts";

const BLOCK_BYTES = 512;

/** Where a running sandbox's files and processes are, as seen by whoever watches it. */
export interface Footprint {
  /** The folders on disk that it can write. */
  folders: string[];
  /** Files that have not changed since this time are the source's or the image's, and do not count. */
  filledAtMs: number;
  /** Its own tmpfs mounts, which count as disk and as memory. */
  memoryFolders: string[];
  /** The `/proc` folders of its processes, but for the guest. Absent on a system with no `/proc`. */
  processes?(): string[];
  /** Its own control group, if it has one. */
  memoryGroup?: string;
  /** Ends its processes at once. */
  kill(): unknown;
}

export const processesIn = (proc: string): string[] =>
  (tryRead(() => namesIn(proc, "")) ?? []).filter((name) => /^\d+$/.test(name)).map((pid) => join(proc, pid));

export const deviceOf = (folder: string): number | undefined => tryRead(() => statSync(folder).dev);

export const bytesInMemoryFolders = ({ memoryFolders }: Footprint): number =>
  memoryFolders.reduce((sum, folder) => sum + spaceAt(folder).used, 0);

/** How many of the group's processes the kernel has killed for lack of memory. */
export function memoryKillsIn(group: string | undefined): number {
  if (!group) return 0;
  const events = readKernelFile(join(group, "memory.oom_control")) || readKernelFile(join(group, "memory.events"));
  return sumOfLines(events, "oom_kill");
}

/**
 * The memory that the kernel cannot drop: neither cached files nor untouched mappings count.
 * The quick figure counts a page once for each process that shares it, so one above `exactAbove` is taken again.
 */
export function measureMemory(processes: string[], inFolders: number, exactAbove: number): number {
  const total = (file: string, own: string[], shared: string): number => {
    const text = processes.map((folder) => readKernelFile(join(folder, file))).join("");
    // Shared memory is often a file in one of the folders.
    return sumOfLines(text, ...own) * 1024 + Math.max(sumOfLines(text, shared) * 1024, inFolders);
  };
  const quick = total("status", ["RssAnon", "VmSwap"], "RssShmem");
  return quick > exactAbove ? total("smaps_rollup", ["Pss_Anon", "SwapPss"], "Pss_Shmem") : quick;
}

function* deletedOpenFiles(footprint: Footprint): Generator<Stats> {
  const inMemory = footprint.memoryFolders.map(deviceOf);
  for (const folder of footprint.processes?.() ?? []) {
    for (const fd of tryRead(() => namesIn(folder, "fd")) ?? []) {
      const link = join(folder, "fd", fd);
      const isDeleted = /^\/(?!memfd:).* \(deleted\)$/s.test(tryRead(() => readlinkSync(link)) ?? "");
      const stats = isDeleted ? tryRead(() => statSync(link)) : undefined;
      if (stats?.isFile() && stats.nlink === 0 && !inMemory.includes(stats.dev)) yield stats;
    }
  }
}

function* entriesOf(footprint: Footprint): Generator<Stats> {
  yield* deletedOpenFiles(footprint);
  for (const root of footprint.folders) {
    const pending = [""];
    while (pending.length > 0) {
      const path = pending.pop() as string;
      const stats = tryRead(() => statAt(root, path));
      if (stats) yield stats;
      const names = stats?.isDirectory() ? tryRead(() => namesIn(root, path)) : undefined;
      for (const name of names ?? []) pending.push(childOf(path, name));
    }
  }
}

export interface FileBytes {
  total: number;
  /** The part that has not changed since the sandbox started. */
  old: number;
}

/** Visits every file, so it is for when the disk's own figures call for it. */
export async function measureFiles(footprint: Footprint, startedAtMs: number): Promise<FileBytes> {
  const pace = pacer();
  const seen = new Set<string>();
  const bytes = { total: 0, old: 0 };
  for (const { dev, ino, nlink, blocks, ctimeMs } of entriesOf(footprint)) {
    await pace();
    if (ctimeMs <= footprint.filledAtMs || seen.has(`${dev}:${ino}`)) continue;
    if (nlink !== 1) seen.add(`${dev}:${ino}`);
    const size = Math.max(blocks * BLOCK_BYTES, FILE_BYTES);
    bytes.total += size;
    if (ctimeMs < startedAtMs) bytes.old += size;
  }
  return bytes;
}
