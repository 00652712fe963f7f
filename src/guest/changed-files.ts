// Carries a folder from one machine to the next as its difference from the files that both began with.
// That is a line of JSON naming the paths to remove, then a tar.
import { chmodSync, readFileSync, type Stats, writeFileSync } from "node:fs";
import { packTrees, unpackTree } from "../workspace/tree/archive.ts";
import { onDisk, parentOf } from "../workspace/tree/paths.ts";
import { removeTree } from "../workspace/tree/remove.ts";
import { CLOCK_TICK_MS } from "../workspace/tree/stamp.ts";
import { walkTree } from "../workspace/tree/walk.ts";

const NEWLINE = 10;

/** Uses the ctime, which no program can set back. */
const stampOf = (stats: Stats): string =>
  `${stats.isDirectory() ? "d" : "f"}${stats.ino}:${stats.size}:${stats.ctimeMs}`;

/** Stamps every file, making unreadable ones readable on the way. `modes` are their original modes. */
async function survey(root: string): Promise<{ stamps: Map<string, string>; modes: Map<string, number> }> {
  const [stamps, modes] = [new Map<string, string>(), new Map<string, number>()];
  for await (const { path, stats } of walkTree(root)) {
    stamps.set(path, stampOf(stats));
    const needed = stats.isDirectory() ? 0o500 : 0o400;
    if ((stats.mode & needed) === needed) continue;
    modes.set(path, stats.mode);
    chmodSync(onDisk(root, path), stats.mode | needed);
  }
  return { stamps, modes };
}

export async function* packChanged(root: string, baseline: string): AsyncGenerator<Uint8Array> {
  const before = new Map<string, string>(JSON.parse(readFileSync(baseline, "utf8")));
  chmodSync(root, 0o755);
  const { stamps, modes } = await survey(root);
  const isGone = (path: string): boolean => path !== "" && before.get(path)?.[0] !== stamps.get(path)?.[0];
  const removed = [...before.keys()].filter((path) => isGone(path) && !isGone(parentOf(path)));
  yield Buffer.from(`${JSON.stringify({ removed, modes: [...modes].reverse() })}\n`);
  yield* packTrees([{ root, only: (path) => stamps.get(path) !== before.get(path) }]);
}

/** First notes the files as they are, as the baseline. With no bytes, that is all. */
export async function unpackChanged(root: string, baseline: string, bytes: AsyncGenerator<Uint8Array>): Promise<void> {
  writeFileSync(baseline, JSON.stringify([...(await survey(root)).stamps]));
  await Bun.sleep(CLOCK_TICK_MS);
  const head: Uint8Array[] = [];
  while (!head.at(-1)?.includes(NEWLINE)) {
    const { value } = await bytes.next();
    if (!value) return;
    head.push(value);
  }
  const start = Buffer.concat(head);
  const end = start.indexOf(NEWLINE);
  const line = start.toString("utf8", 0, end);
  const { removed, modes }: { removed: string[]; modes: [string, number][] } = JSON.parse(line);
  for (const path of removed) {
    // The tar holds that folder too, with its mode.
    chmodSync(onDisk(root, parentOf(path)), 0o755);
    await removeTree(root, path);
  }
  async function* tar(): AsyncGenerator<Uint8Array> {
    yield start.subarray(end + 1);
    yield* bytes;
  }
  await unpackTree(tar(), root);
  for (const [path, mode] of modes) chmodSync(onDisk(root, path), mode);
}
