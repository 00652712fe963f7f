import { statSync } from "node:fs";
import { logger } from "../base/log.ts";
import { DRIVERS, driverFor } from "../drivers/registry.ts";
import type { Context, Engine, SandboxContext } from "./engine.ts";
import { otherOwner } from "./sandboxes/folder.ts";
import { unappliedWorkIn } from "./sandboxes/unapplied.ts";
import { forgetOldUploads } from "./sandboxes/uploads.ts";
import { foldersNamedBy, unrecordedWork } from "./store/reconcile.ts";
import { snapshotFolder } from "./store/record-copy.ts";
import type { SandboxRecord, Store } from "./store/store.ts";

const CACHE_DAYS = 7;

type Files = Pick<Engine, "home" | "store" | "pool">;

/** A set-up or check sandbox, or an unused one that was made for a fleet and never recorded in it. */
function isAbandoned(store: Store, { id, temporary, fleetId }: SandboxRecord): boolean {
  if (temporary) return true;
  if (!fleetId || store.sessions.latest("sandboxId", id)) return false;
  return !store.fleets.get(fleetId)?.machines.some(({ sandboxId }) => sandboxId === id);
}

/** What a kill left: abandoned sandboxes, and those still on a cluster. Ask before any work begins. */
export function findLeftovers({ home, store, pool }: Files): SandboxRecord[] {
  const hasUnfetchedFiles = (record: SandboxRecord): boolean =>
    Boolean(driverFor(record.template.runtime).hasUnfetchedFiles?.(pool.folderOf(record.id))) &&
    !otherOwner(home, record);
  return store.sandboxes.all().filter((record) => isAbandoned(store, record) || hasUnfetchedFiles(record));
}

async function removeLeftover(context: SandboxContext, record: SandboxRecord): Promise<void> {
  const { store, pool, caller } = context;
  if (!isAbandoned(store, record)) return pool.fetchFiles(record, caller);
  // The database may be a backup from the moment before a fleet took the sandbox and worked in it.
  if (record.temporary || !(await unappliedWorkIn(context, record))) return pool.remove(record, caller);
  // It is an ordinary sandbox from now on, unless it went unread only because the engine is stopping.
  if (!context.signal.aborted) store.sandboxes.update(record.id, { fleetId: undefined, metadata: undefined });
}

/** A driver may need the user's environment to remove them. */
export async function removeLeftovers(
  engine: Engine,
  leftovers: SandboxRecord[],
  client: Pick<Context, "caller">,
): Promise<void> {
  const context = { ...engine, ...client, signal: engine.work.signal };
  for (const record of leftovers) await removeLeftover(context, record).catch(logger.error);
}

/** The engine's own folders that no record needs, leaving out the records with the ids in `gone` and their changes. */
export function unneededFolders({ home, store, pool }: Files, gone: ReadonlySet<string> = new Set()): string[] {
  const stays = ({ id }: { id: string }): boolean => !gone.has(id);
  const sandboxes = store.sandboxes.all();
  const snapshots = store.snapshots.all();
  const templates = [...sandboxes.filter(stays), ...snapshots].map(({ template }) => template);
  const runs = store.runs.all().filter(stays);
  const planned = runs.flatMap(({ template }) => template ?? []);
  const caches = store.caches.all().filter(stays);
  const changes = store.changes.all().filter(({ runId, sandboxId }) => !gone.has(runId ?? sandboxId));
  const needed = new Set([
    ...[...templates, ...planned, ...caches, ...changes].flatMap(foldersNamedBy),
    ...sandboxes.map(({ id }) => pool.folderOf(id)),
    ...snapshots.map(({ id }) => snapshotFolder(home, id)),
  ]);
  // Work with no record may rest on any shared folder that is older than it.
  const unrecordedUntil = Math.max(...unrecordedWork(home, store).map((folder) => statSync(folder).mtimeMs));
  return store.folders
    .all()
    .filter(({ path, sharedSince = Number.POSITIVE_INFINITY }) => !needed.has(path) && sharedSince > unrecordedUntil)
    .map(({ path }) => path);
}

/** A damaged database can leave out a record without any error, so it is checked before anything is deleted. */
export async function removeUnneeded(store: Store, folders: string[]): Promise<void> {
  if (folders.length === 0) return;
  store.check();
  await store.folders.remove(...folders);
}

/** Frees what no sandbox, result or recent cache entry refers to. Run only when no work is going on. */
export async function freeUnusedFiles(engine: Files): Promise<void> {
  const { store, pool } = engine;
  if (!store.isInPlace()) return;
  const oldest = Date.now() - CACHE_DAYS * 24 * 3600_000;
  for (const { id, usedAt } of store.caches.all()) if (usedAt < oldest) store.caches.delete(id);
  forgetOldUploads(store);
  await removeUnneeded(store, unneededFolders(engine));
  const stopped = store.sandboxes.all().filter(({ id }) => pool.expiry(id) === undefined);
  for (const driver of DRIVERS) {
    await driver.tidy?.(stopped.filter(({ template }) => template.runtime === driver.id).map(({ id }) => id));
  }
}
