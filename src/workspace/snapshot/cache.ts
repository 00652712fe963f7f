// Layers and stores: folders that are built aside, renamed into place, and removed when nothing needs them.
import { existsSync, renameSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Owner } from "../tree/copy.ts";
import { stateKey } from "../tree/state-key.ts";

export const layerPath = (home: string, key: string): string => join(home, "layers", key);
export const storePath = (home: string, id: string): string => join(home, "snapshots", `${id}.git`);

/** Raise it when what a layer holds changes, so that old ones are not reused. */
const LAYOUT_VERSION = 2;

export const cacheKey = (facts: unknown): string => stateKey([LAYOUT_VERSION, facts]);

/** Makes `folder` with `fill`, unless it is there already. `fill` gets an empty folder, and returns when it is whole. */
export type Build = (folder: string, fill: (draft: string) => Promise<void>) => Promise<string>;

/** What building any of a snapshot's folders takes. */
export interface LayerContext {
  home: string;
  owner?: Owner;
  build: Build;
  signal?: AbortSignal;
}

/** Remembers which folders were made, so that they can be removed later. */
export interface Folders {
  record(path: string, sharedSince?: number): void;
  withDraft<T>(parent: string, use: (draft: string) => Promise<T>): Promise<T>;
}

const building = new Map<string, Promise<void>>();

/** A new folder is safe until a sandbox or a template refers to it, because nothing is freed while work is going on. */
export function builder(folders: Folders, signal?: AbortSignal): Build {
  return async (folder, fill) => {
    // Another caller may be cancelled, so its failure is not ours: we then build it ourselves.
    while (building.has(folder)) await endedOrAborted(building.get(folder), signal);
    const isBuilt = existsSync(folder);
    folders.record(folder, isBuilt ? 0 : Date.now());
    if (isBuilt) return folder;
    const built = folders
      .withDraft(dirname(folder), async (draft) => {
        await fill(draft);
        renameSync(draft, folder);
      })
      .finally(() => building.delete(folder));
    building.set(folder, built);
    await built;
    return folder;
  };
}

async function endedOrAborted(work: Promise<void> | undefined, signal: AbortSignal | undefined): Promise<void> {
  signal?.throwIfAborted();
  const { promise, resolve } = Promise.withResolvers<unknown>();
  signal?.addEventListener("abort", resolve);
  work?.then(resolve, resolve);
  await promise;
  signal?.removeEventListener("abort", resolve);
}
