// Saving a sandbox, putting it back, and making a new one from what was saved.
import { renameSync } from "node:fs";
import { dirname, join, posix } from "node:path";
import type { CreateSandbox } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { formatCount } from "../../base/format.ts";
import { newId } from "../../base/ids.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import type { HomeContext } from "../engine.ts";
import { isMidTurn } from "../sandboxes/applied.ts";
import type { Guest } from "../sandboxes/guest.ts";
import { snapshotFolder } from "../store/record-copy.ts";
import type { SandboxRecord, SnapshotRecord, Store } from "../store/store.ts";
import { liveAgents } from "../terminals/index.ts";
import { Bucket } from "./bucket.ts";
import { readListing, restoreFiles, saveFiles } from "./files.ts";
import { noSnapshot, SNAPSHOT_FILES, snapshotsOf } from "./records.ts";

const exclusively = <T>({ id }: { id: string }, work: () => Promise<T>): Promise<T> =>
  oneAtATime(`snapshots of ${id}`, work);

/** Its files would be half written, and its folder may hold a login for as long as it runs. */
function refuseIfAtWork(store: Store, { id, name }: SandboxRecord): void {
  if (!isMidTurn(store, id) && liveAgents(id).length === 0) return;
  throw new TangleError("IN_PROGRESS", `An agent is at work in ${name}`, {
    nextStep: "Wait for its turn to end, or close its interface.",
  });
}

/** On a server, a user's snapshots may come to as much again as their disk quota. */
function refuseIfOverQuota({ store, remote }: HomeContext, sizeBytes: number): void {
  const quotaGB = remote?.quotas.diskGB;
  if (!quotaGB) return;
  const takenBytes = store.snapshots.all().reduce((sum, one) => sum + one.sizeBytes, 0);
  if (takenBytes + sizeBytes <= quotaGB * 2 ** 30) return;
  const inMB = (bytes: number): string => `${formatCount(Math.ceil(bytes / 2 ** 20))} MB`;
  throw new TangleError(
    "FORBIDDEN",
    `Your disk quota on this server has no room for a snapshot of ${inMB(sizeBytes)}`,
    {
      cause: `it is ${quotaGB} GB, and your other snapshots come to ${inMB(takenBytes)}`,
      nextStep: "Delete one with `tangle snapshot delete`.",
    },
  );
}

const sizeOf = (folder: string): number =>
  SNAPSHOT_FILES.reduce((sum, name) => sum + Bun.file(join(folder, name)).size, 0);

/** On this machine alone. There is no record until all its files are whole. */
export const save = (context: HomeContext, sandbox: SandboxRecord, tags: string[]): Promise<SnapshotRecord> =>
  context.pool.use(sandbox, context.caller, (guest) => saveFrom(guest, context, sandbox, tags));

async function saveFrom(
  guest: Guest,
  context: HomeContext,
  { id: sandboxId }: SandboxRecord,
  tags: string[],
): Promise<SnapshotRecord> {
  const { store, home, signal } = context;
  const sandbox = store.sandboxes.get(sandboxId) as SandboxRecord;
  const id = newId("snap");
  const folder = snapshotFolder(home, id);
  refuseIfAtWork(store, sandbox);
  await store.folders.withDraft(dirname(folder), async (draft) => {
    await saveFiles(guest, draft, signal);
    refuseIfAtWork(store, sandbox);
    refuseIfOverQuota(context, sizeOf(draft));
    store.folders.record(folder, Date.now());
    renameSync(draft, folder);
  });
  const {
    name: sandboxName,
    template,
    backend,
    secretNames,
    source,
    storage,
    check,
    profileFiles,
    applied,
    inherited,
  } = sandbox;
  return {
    ...{ id, sandboxId, sandboxName, tags, template, createdAt: new Date().toISOString() },
    sizeBytes: sizeOf(folder),
    fields: { backend, secretNames, source, storage, check, profileFiles, applied, inherited },
    sessions: store.sessions.where("sandboxId", sandboxId),
  };
}

export const createSnapshot = (context: HomeContext, sandbox: SandboxRecord, tags: string[]): Promise<SnapshotRecord> =>
  exclusively(sandbox, async () => {
    const record = await save(context, sandbox, tags);
    try {
      const bucket = sandbox.storage && (await Bucket.open(context, sandbox.storage));
      return context.store.snapshots.put({ ...record, location: await bucket?.upload(record) });
    } catch (thrown) {
      await context.store.folders.remove(snapshotFolder(context.home, record.id));
      throw thrown;
    }
  });

export const deleteSnapshot = (
  context: HomeContext,
  { id, sandboxId, location, fields }: SnapshotRecord,
): Promise<void> =>
  exclusively({ id: sandboxId }, async () => {
    if (location && fields.storage) await (await Bucket.open(context, fields.storage)).delete(id);
    context.store.snapshots.delete(id);
    await context.store.folders.remove(snapshotFolder(context.home, id));
  });

export const restoreInto = (context: HomeContext, sandbox: SandboxRecord, record: SnapshotRecord): Promise<void> =>
  context.pool.use(sandbox, context.caller, (guest) => restoreThrough(guest, context, sandbox, record));

/** The conversations go with the home folder that holds them. */
async function restoreThrough(
  guest: Guest,
  { store, home }: HomeContext,
  { id: sandboxId }: SandboxRecord,
  record: SnapshotRecord,
  paths?: string[],
): Promise<void> {
  // A client that leaves must not leave it half restored.
  const signal = new AbortController().signal;
  await restoreFiles(guest, record.template, snapshotFolder(home, record.id), signal, paths);
  if (paths) return;
  store.transaction(() => {
    store.sessions.deleteWhere("sandboxId", sandboxId);
    for (const session of record.sessions)
      store.sessions.put({ ...session, id: `${sandboxId}/${session.sessionId}`, sandboxId });
    store.sandboxes.update(sandboxId, { profileFiles: record.fields.profileFiles });
  });
}

/** Returns the id of the snapshot that takes the revert back. */
export function revert(context: HomeContext, sandbox: SandboxRecord, id: string, typed?: string[]): Promise<string> {
  const { store, home, pool, caller } = context;
  return exclusively(sandbox, async () => {
    const record = snapshotsOf(store, sandbox.id).find((one) => one.id === id);
    if (!record) throw noSnapshot(id, sandbox.name);
    const { workdir = "" } = sandbox.template.snapshot;
    const paths = typed?.map((path) => posix.relative("/workspace", posix.resolve("/workspace", workdir, path)));
    const known = new Set(paths && (await readListing(snapshotFolder(home, id), "workspace")).map(([path]) => path));
    const missing = paths?.findIndex((path) => !known.has(path)) ?? -1;
    if (missing >= 0) throw new TangleError("NOT_FOUND", `The workspace in snapshot ${id} has no ${typed?.[missing]}`);
    refuseIfAtWork(store, sandbox);
    const cut = store.sandboxes.get(sandbox.id)?.reverting;
    const revertThrough = async (guest: Guest): Promise<string> => {
      const undo = store.snapshots.put(await saveFrom(guest, context, sandbox, [`before-revert-to-${id}`]));
      // When a revert that was cut is finished, the way back is to the files before that one.
      const from = cut?.to === id && store.snapshots.has(cut.from) ? cut.from : undo.id;
      store.sandboxes.update(sandbox.id, { reverting: { from, to: id, paths: typed } });
      await restoreThrough(guest, context, sandbox, record, paths).catch((thrown) => {
        const nextStep = `It may be half reverted. Revert again, or go back to ${from}.`;
        throw TangleError.fromWire({ ...TangleError.from(thrown).toWire(), nextStep });
      });
      store.sandboxes.update(sandbox.id, { reverting: undefined });
      return from;
    };
    if (paths && !Bun.deepEquals(cut?.paths, typed)) return pool.use(sandbox, caller, revertThrough);
    // Its processes, and commands that came meanwhile, would write to the files that are put back.
    const undoId = await pool.inspect(sandbox, caller, revertThrough, "it was reverted");
    return pool.use(sandbox, caller, async () => undoId);
  });
}

/** The snapshot that a request starts from, fetched from its bucket if this machine lacks it. */
export async function findSnapshot(
  context: HomeContext,
  { fromSnapshot: id = "", fromSandboxId: box, storage }: CreateSandbox,
) {
  const { store } = context;
  const here = box ? snapshotsOf(store, box).find((one) => one.id === id) : store.snapshots.get(id);
  const found =
    here ?? (storage && !store.snapshots.has(id) ? await new Bucket(context, storage).download(id) : undefined);
  if (!found) throw noSnapshot(id, box);
  return found;
}
