// Layers and stores: folders that are built aside, renamed into place, and removed when nothing needs them.
import { existsSync, mkdirSync, renameSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { errnoOf } from "../../contract/errors.ts";
import type { Owner } from "../../contract/tree/copy.ts";
import { removeTree } from "../../contract/tree/remove.ts";
import { stateKey } from "../../contract/tree/state-key.ts";
import { namesIn, type TreeEntry } from "../../contract/tree/walk.ts";

export const layerPath = (home: string, key: string): string => join(home, "layers", key);
export const storePath = (home: string, id: string): string => join(home, "snapshots", `${id}.git`);

/** Raise it when what a layer holds changes, so that old ones are not reused. */
const LAYOUT_VERSION = 1;

export const cacheKey = (facts: unknown, files: readonly TreeEntry[] = []): string =>
  stateKey([LAYOUT_VERSION, facts], files);

/** Makes `folder` with `fill`, unless it is there already. `fill` gets an empty folder, and returns when it is whole. */
export type Build = (folder: string, fill: (draft: string) => Promise<void>) => Promise<string>;

/** What building any of a snapshot's folders takes. */
export interface LayerContext {
  home: string;
  owner?: Owner;
  build: Build;
  signal?: AbortSignal;
}

const holds = new Set<Set<string>>();
const building = new Map<string, Promise<void>>();

/** Whatever `work` builds or finds is safe from pruning until it returns. */
export async function withCache<T>(signal: AbortSignal | undefined, work: (build: Build) => Promise<T>): Promise<T> {
  const held = new Set<string>();
  holds.add(held);
  try {
    return await work(async (folder, fill) => {
      held.add(folder);
      // Another caller may be cancelled, so its failure is not ours: we then build it ourselves.
      while (building.has(folder)) await settledOrAborted(building.get(folder), signal);
      if (existsSync(folder)) return folder;
      const draft = draftBeside(folder);
      held.add(draft);
      const built = buildAside(folder, draft, fill).finally(() => building.delete(folder));
      building.set(folder, built);
      await built;
      return folder;
    });
  } finally {
    holds.delete(held);
  }
}

async function settledOrAborted(work: Promise<void> | undefined, signal: AbortSignal | undefined): Promise<void> {
  signal?.throwIfAborted();
  const { promise, resolve } = Promise.withResolvers<unknown>();
  signal?.addEventListener("abort", resolve);
  work?.then(resolve, resolve);
  await promise;
  signal?.removeEventListener("abort", resolve);
}

const draftBeside = (folder: string): string => join(dirname(folder), `.draft-${process.pid}-${crypto.randomUUID()}`);

async function buildAside(folder: string, draft: string, fill: (draft: string) => Promise<void>): Promise<void> {
  mkdirSync(draft, { recursive: true });
  try {
    await fill(draft);
    renameSync(draft, folder);
  } catch (thrown) {
    await removeTree(draft);
    // Another process may have finished the same folder first.
    if (!existsSync(folder)) throw thrown;
  }
}

function isOthersDraft(name: string): boolean {
  const pid = Number(/^\.draft-(\d+)-/.exec(name)?.[1]);
  if (!pid || pid === process.pid) return false;
  try {
    return process.kill(pid, 0);
  } catch (thrown) {
    return errnoOf(thrown) === "EPERM";
  }
}

export interface PruneRequest {
  home: string;
  keep: { snapshotIds: Iterable<string>; layers: Iterable<string> };
}

export function unneededSnapshots({ home, keep }: PruneRequest): string[] {
  const kept = new Set([
    ...Array.from(keep.snapshotIds, (id) => storePath(home, id)),
    ...Array.from(keep.layers, (layer) => layerPath(home, basename(layer))),
    ...[...holds].flatMap((held) => [...held]),
  ]);
  return [join(home, "layers"), join(home, "snapshots")]
    .flatMap((parent) => namesIn(parent, "").map((name) => join(parent, name)))
    .filter((folder) => !kept.has(folder) && !isOthersDraft(basename(folder)));
}

/** What goes is chosen and moved aside before the first await, so `keep` cannot go stale meanwhile. */
export async function pruneSnapshots(request: PruneRequest): Promise<void> {
  const doomed = new Set<string>();
  for (const folder of unneededSnapshots(request)) {
    const aside = draftBeside(folder);
    renameSync(folder, aside);
    doomed.add(aside);
  }
  holds.add(doomed);
  try {
    for (const folder of doomed) await removeTree(folder);
  } finally {
    holds.delete(doomed);
  }
}
