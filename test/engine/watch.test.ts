// The watch on a machine that is short of memory, which is acted out in files shaped like the kernel's.
import { expect, test } from "bun:test";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { defaultMemoryMB, GIB, MIB } from "../../src/limits/machine.ts";
import { Watch, Watcher } from "../../src/limits/watch.ts";
import { until, writeFiles } from "../support/world.ts";

test("the default memory limit is half of a large machine, and most of a small one", () => {
  expect([2, 8, 16, 64].map((size) => defaultMemoryMB(size * GIB))).toEqual([1536, 6144, 8192, 32768]);
});

test("when memory runs short, the sandbox that is growing is stopped, not the largest", async () => {
  const folder = mkdtempSync(join(tmpdir(), "tangle-watch-"));
  const watcher = new Watcher({ bytes: 1000 * MIB, group: folder });
  const megabytes = { calm: 400, small: 10, runaway: 10 };
  const publish = () => {
    const total = Object.values(megabytes).reduce((sum, one) => sum + one);
    writeFiles(folder, { "memory.stat": `anon ${total * MIB}\nshmem 0\n` });
    for (const [name, used] of Object.entries(megabytes))
      writeFiles(folder, { [`${name}/status`]: `RssAnon:\t${used * 1024} kB\n` });
  };
  publish();
  const killed: string[] = [];
  const watches = Object.keys(megabytes).map((name) => {
    const processes = () => [join(folder, name)];
    const footprint = { folders: [], filledAtMs: 0, memoryFolders: [], processes, kill: () => killed.push(name) };
    const watch = new Watch(watcher, footprint, { memoryMB: 750, diskGB: 1 }, () => {});
    // As if it had been this size for long.
    watch.memory = { bytes: megabytes[name as "calm"] * MIB, growth: 0 };
    watch.during(new AbortController().signal);
    return watch;
  });
  try {
    Object.assign(megabytes, { small: 200, runaway: 350 });
    publish();
    await until(() => killed.length > 0);
    expect(killed).toEqual(["runaway"]);
    expect(watches[2].breach).toEqual({ resource: "memory", usedBytes: 350 * MIB, freeBytes: 50 * MIB });
  } finally {
    for (const watch of watches) watch.close();
    rmSync(folder, { recursive: true });
  }
});

test("files are counted even when the disk's totals do not rise", async () => {
  const folder = mkdtempSync(join(tmpdir(), "tangle-watch-"));
  const footprint = { folders: [folder], filledAtMs: 0, memoryFolders: [], kill() {} };
  const watch = new Watch(new Watcher({ bytes: GIB }), footprint, { diskGB: 0.001 }, () => {});
  watch.disks.clear();
  try {
    watch.during(new AbortController().signal);
    writeFiles(folder, { big: "x".repeat(2 * MIB) });
    await until(() => watch.breach);
    expect(watch.breach?.resource).toBe("disk");
  } finally {
    watch.close();
    rmSync(folder, { recursive: true });
  }
});
