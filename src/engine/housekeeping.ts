import { readdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { CallerEnv } from "../contract/local-engine.ts";
import { removeTree } from "../contract/tree/remove.ts";
import { DRIVERS, driverFor } from "./drivers/registry.ts";
import type { Engine } from "./engine.ts";
import { scratchFolder } from "./sandboxes/create.ts";
import { setupsFolder } from "./sandboxes/setup.ts";
import type { SandboxRecord } from "./store/store.ts";
import { pruneSnapshots } from "./workspace/cache.ts";
import { forgetOldUploads } from "./workspace/uploads.ts";

const CACHE_DAYS = 7;

/** What a killed engine left: set-up and check sandboxes, and those still on a cluster. Ask before any work begins. */
export const findLeftovers = ({ store, pool }: Engine): SandboxRecord[] =>
  store.sandboxes
    .all()
    .filter(({ id, temporary, blueprint }) => temporary || driverFor(blueprint.runtime).isOut?.(pool.folderOf(id)));

/** A driver may need the user's environment to remove them. */
export async function removeLeftovers({ pool }: Engine, leftovers: SandboxRecord[], caller: CallerEnv): Promise<void> {
  for (const record of leftovers) {
    await (record.temporary ? pool.remove(record, caller) : pool.putAway(record, caller)).catch(console.error);
  }
}

async function removeUnless(folder: string, keep: (path: string, name: string) => boolean): Promise<void> {
  for (const name of await readdir(folder).catch(() => [])) {
    if (!keep(join(folder, name), name)) await removeTree(join(folder, name));
  }
}

/** Frees what no sandbox, result or recent cache entry refers to. Run only when no work is going on. */
export async function freeUnusedFiles({ home, store, pool }: Engine): Promise<void> {
  const oldest = Date.now() - CACHE_DAYS * 24 * 3600_000;
  for (const { id, usedAt } of store.caches.all()) if (usedAt < oldest) store.caches.delete(id);
  forgetOldUploads(store);
  const sandboxes = store.sandboxes.all();
  const blueprints = [...sandboxes, ...store.batches.all(), ...store.graphRuns.all()].map(({ blueprint }) => blueprint);
  const caches = store.caches.all();
  const snapshots = [...blueprints, ...caches, ...store.changes.all()].flatMap(({ snapshot }) => snapshot ?? []);
  const layers = [
    ...snapshots.flatMap((snapshot) => [...snapshot.layers, snapshot.dependencyLayer ?? []].flat()),
    ...[...blueprints, ...caches].flatMap(({ dependencies }) => dependencies?.layer ?? []),
  ];
  await pruneSnapshots({ home, keep: { snapshotIds: snapshots.map(({ id }) => id), layers } });
  await removeUnless(setupsFolder(home), (path) => layers.includes(path));
  await removeUnless(dirname(pool.folderOf("any")), (_path, id) => store.sandboxes.get(id) !== undefined);
  await removeTree(scratchFolder(home));
  const stopped = sandboxes.filter(({ id }) => pool.expiry(id) === undefined);
  for (const driver of DRIVERS) {
    await driver.tidy?.(stopped.filter(({ blueprint }) => blueprint.runtime === driver.id).map(({ id }) => id));
  }
}
