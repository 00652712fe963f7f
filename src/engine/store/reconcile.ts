// Bringing the records into line with a home that was upgraded, moved, copied or restored.
import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { withWholeLayer } from "../../workspace/snapshot/layers.ts";
import type { Snapshot } from "../../workspace/snapshot/snapshot-types.ts";
import { namesIn } from "../../workspace/tree/walk.ts";
import { originalHome, readRecordCopy, sandboxFolder, writeRecordCopy } from "./record-copy.ts";
import type { SandboxRecord, Store } from "./store.ts";
import { firstFormatLeftovers, sharedFolders, workFolders } from "./stored-work.ts";
import type { Dependencies } from "./templates.ts";

const RECOVERED = "It was recovered from its folder. Its files are whole, but its conversations start anew.";

/** The part of a record that names shared folders. */
interface Paths {
  snapshot?: Snapshot;
  dependencies?: Dependencies;
}

export const foldersNamedBy = ({ snapshot, dependencies }: Paths): string[] =>
  [snapshot?.store, snapshot?.layers, ...[snapshot?.dependencyLayer, dependencies?.layer].map(withWholeLayer)].flatMap(
    (paths) => paths ?? [],
  );

/** Each shared folder is two levels below its home. */
export function repoint<Holder extends Paths>(home: string, holder: Holder): Holder {
  const here = (path: string): string => join(home, basename(dirname(path)), basename(path));
  const { snapshot, dependencies } = holder;
  return {
    ...holder,
    snapshot: snapshot && {
      ...snapshot,
      store: here(snapshot.store),
      layers: snapshot.layers.map(here),
      dependencyLayer: snapshot.dependencyLayer && here(snapshot.dependencyLayer),
    },
    dependencies: dependencies && { ...dependencies, layer: dependencies.layer && here(dependencies.layer) },
  };
}

function relocate(home: string, store: Store): void {
  const { sandboxes, changes, caches } = store;
  for (const { id, template } of sandboxes.all()) sandboxes.update(id, { template: repoint(home, template) });
  for (const { id, template } of store.runs.all())
    if (template) store.runs.update(id, { template: repoint(home, template) });
  for (const { id, template } of store.snapshots.all())
    store.snapshots.update(id, { template: repoint(home, template) });
  for (const record of changes.all()) changes.put(repoint(home, record));
  for (const record of caches.all()) caches.put(repoint(home, record));
  for (const record of sandboxes.all()) {
    const isOurs = existsSync(sandboxFolder(home, record.id)) && !originalHome(home, record.id);
    if (isOurs) writeRecordCopy(home, { home, record });
  }
  store.home.update("home", { path: home });
}

/** The first format recorded no folders and copied no records. */
function adoptFirstFormat(home: string, { folders, sandboxes }: Store): void {
  for (const folder of sharedFolders(home)) folders.record(folder, 0);
  for (const path of firstFormatLeftovers(home)) folders.record(path);
  for (const record of sandboxes.all()) {
    const madeIn = dirname(dirname(record.template.snapshot.store));
    if (existsSync(sandboxFolder(home, record.id))) writeRecordCopy(home, { home: madeIn, record });
  }
}

/** The record without any owner that the database lacks, so that the sandbox is not deleted as a leftover. */
function recovered(home: string, store: Store, record: SandboxRecord): SandboxRecord {
  const { id, name, steps, template } = record;
  const runId = record.runId && store.runs.has(record.runId) ? record.runId : undefined;
  return {
    ...record,
    name: steps || store.sandboxes.latest("name", name) ? id : name,
    hidden: runId ? record.hidden : undefined,
    steps: undefined,
    runId,
    fleetId: undefined,
    metadata: undefined,
    idempotencyKey: undefined,
    usedAt: Date.now(),
    template: { ...repoint(home, template), warnings: [...new Set([...(template.warnings ?? []), RECOVERED])] },
  };
}

/** Takes in the sandboxes that are newer than the database. */
function recoverSandboxes(home: string, store: Store): string[] {
  return namesIn(home, "sandboxes").flatMap((id) => {
    const folder = sandboxFolder(home, id);
    const copy = store.sandboxes.has(id) || store.folders.has(folder) ? undefined : readRecordCopy(folder);
    if (!copy) return [];
    const { name, template, temporary } = store.sandboxes.put(recovered(home, store, copy.record));
    for (const shared of foldersNamedBy(template)) store.folders.record(shared, 0);
    return temporary ? [] : [name];
  });
}

/** Returns the names of the sandboxes that it recovered. */
export function reconcile(home: string, store: Store): string[] {
  const lastPath = store.home.get("home")?.path;
  return store.transaction(() => {
    if (lastPath === undefined) adoptFirstFormat(home, store);
    const names = recoverSandboxes(home, store);
    if (lastPath !== home) relocate(home, store);
    return names;
  });
}

/** Work that the database does not know, and that could not be recovered. It is never deleted. */
export function unrecordedWork(home: string, { sandboxes, runs, snapshots, folders }: Store): string[] {
  const isKnown = (id: string): boolean => sandboxes.has(id) || runs.has(id) || snapshots.has(id);
  return workFolders(home).filter((folder) => !isKnown(basename(folder)) && !folders.has(folder));
}
