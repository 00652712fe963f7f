import { readdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { CallerEnv } from "../contract/local-engine.ts";
import { removeTree } from "../contract/tree/remove.ts";
import { DRIVERS, driverFor } from "./drivers/registry.ts";
import type { Engine } from "./engine.ts";
import { scratchFolder } from "./sandboxes/create.ts";
import { setupsFolder } from "./sandboxes/setup.ts";
import type { SandboxRecord, Store } from "./store/store.ts";
import { pruneSnapshots } from "./workspace/cache.ts";
import { forgetOldUploads } from "./workspace/uploads.ts";

const CACHE_DAYS = 7;

/** A set-up or check sandbox, or an unused one for a fleet or a graph's run that its command died before recording. */
function isAbandoned({ store }: Engine, { id, temporary, lane, metadata = {} }: SandboxRecord): boolean {
  if (temporary) return true;
  if (store.sessions.latest("sandboxId", id)) return false;
  if (metadata.forGraphRun) return !lane;
  if (!metadata.creationId || !metadata.fleetId) return false;
  return !store.fleets.get(String(metadata.fleetId))?.machines.some(({ sandboxId }) => sandboxId === id);
}

/** What a kill left: abandoned sandboxes, and those still on a cluster. Ask before any work begins. */
export const findLeftovers = (engine: Engine): SandboxRecord[] =>
  engine.store.sandboxes
    .all()
    .filter(
      (one) => isAbandoned(engine, one) || driverFor(one.blueprint.runtime).isOut?.(engine.pool.folderOf(one.id)),
    );

/** A driver may need the user's environment to remove them. */
export async function removeLeftovers(engine: Engine, leftovers: SandboxRecord[], caller: CallerEnv): Promise<void> {
  const { pool } = engine;
  for (const record of leftovers) {
    await (isAbandoned(engine, record) ? pool.remove(record, caller) : pool.putAway(record, caller)).catch(
      console.error,
    );
  }
}

async function removeUnless(folder: string, keep: (path: string, name: string) => boolean): Promise<void> {
  for (const name of await readdir(folder).catch(() => [])) {
    if (!keep(join(folder, name), name)) await removeTree(join(folder, name));
  }
}

/** The snapshots and layers that records refer to, leaving out the records with the ids in `gone` and their changes. */
export function neededFiles(
  store: Store,
  gone: ReadonlySet<string> = new Set(),
): { snapshotIds: string[]; layers: string[] } {
  const stays = ({ id }: { id: string }): boolean => !gone.has(id);
  const owners = [...store.sandboxes.all(), ...store.batches.all(), ...store.graphRuns.all()];
  const blueprints = owners.filter(stays).map(({ blueprint }) => blueprint);
  const caches = store.caches.all().filter(stays);
  const changes = store.changes.all().filter(({ sandboxId }) => !gone.has(sandboxId));
  const snapshots = [...blueprints, ...caches, ...changes].flatMap(({ snapshot }) => snapshot ?? []);
  const layers = [
    ...snapshots.flatMap((snapshot) => [...snapshot.layers, snapshot.dependencyLayer ?? []].flat()),
    ...[...blueprints, ...caches].flatMap(({ dependencies }) => dependencies?.layer ?? []),
  ];
  return { snapshotIds: snapshots.map(({ id }) => id), layers };
}

/** Frees what no sandbox, result or recent cache entry refers to. Run only when no work is going on. */
export async function freeUnusedFiles({ home, store, pool }: Engine): Promise<void> {
  const oldest = Date.now() - CACHE_DAYS * 24 * 3600_000;
  for (const { id, usedAt } of store.caches.all()) if (usedAt < oldest) store.caches.delete(id);
  forgetOldUploads(store);
  const sandboxes = store.sandboxes.all();
  const keep = neededFiles(store);
  await pruneSnapshots({ home, keep });
  await removeUnless(setupsFolder(home), (path) => keep.layers.includes(path));
  await removeUnless(dirname(pool.folderOf("any")), (_path, id) => store.sandboxes.get(id) !== undefined);
  await removeTree(scratchFolder(home));
  const stopped = sandboxes.filter(({ id }) => pool.expiry(id) === undefined);
  for (const driver of DRIVERS) {
    await driver.tidy?.(stopped.filter(({ blueprint }) => blueprint.runtime === driver.id).map(({ id }) => id));
  }
}
