// Uploaded sources. Each is frozen as it arrives, and any number of sandboxes then share that snapshot.
import { existsSync } from "node:fs";
import { TangleError } from "../../base/errors.ts";
import { sandboxOwner } from "../../drivers/sandbox-user.ts";
import { GitError } from "../../workspace/git/run.ts";
import { builder } from "../../workspace/snapshot/cache.ts";
import { freeze } from "../../workspace/snapshot/snapshot.ts";
import type { Snapshot } from "../../workspace/snapshot/snapshot-types.ts";
import { unpackUpload } from "../../workspace/snapshot/unpack-upload.ts";
import { whileReadingSource } from "../../workspace/source/read.ts";
import { folderIdOf } from "../../workspace/source/upload.ts";
import type { Context } from "../engine.ts";
import type { CacheRecord, Store } from "../store/store.ts";

const PREFIX = "upload:";
const KEPT_MS = 3600_000;

/** Using an upload keeps it for longer. */
export function uploadedSnapshot({ store }: { store: Store }, id: string, include: readonly string[] = []): Snapshot {
  if (include.length > 0) throw new TangleError("VALIDATION_ERROR", "An upload already holds what it includes");
  const snapshot = store.caches.get(PREFIX + id)?.snapshot;
  if (!snapshot || !existsSync(snapshot.store)) {
    throw new TangleError("NOT_FOUND", "That upload is not here", { nextStep: "Run the command again." });
  }
  store.caches.put({ id: PREFIX + id, usedAt: Date.now(), snapshot });
  return snapshot;
}

export async function receiveUpload(
  { home, store, signal }: Pick<Context, "home" | "store" | "signal">,
  id: string,
  tar: AsyncIterable<Uint8Array>,
  scratchParent: string,
): Promise<void> {
  const receive = async (scratch: string): Promise<void> => {
    const source = await unpackUpload(tar, scratch, signal);
    const build = builder(store.folders, signal);
    const { snapshot: frozen } = await freeze(source, { home, owner: sandboxOwner, build, signal });
    store.caches.put({ id: PREFIX + id, usedAt: Date.now(), snapshot: { ...frozen, folderId: folderIdOf(id) } });
  };
  await whileReadingSource(() => store.folders.withDraft(scratchParent, receive)).catch((thrown) => {
    if (!(thrown instanceof GitError)) throw thrown;
    throw new TangleError("SOURCE_INVALID", "The upload's history is not valid", { cause: thrown.stderr });
  });
}

/** A recent upload is kept, because its client may be about to make a sandbox from it. */
export const isFreshUpload = ({ id, usedAt }: CacheRecord): boolean =>
  id.startsWith(PREFIX) && usedAt >= Date.now() - KEPT_MS;

export function forgetOldUploads({ caches }: Store): void {
  for (const cache of caches.all()) if (cache.id.startsWith(PREFIX) && !isFreshUpload(cache)) caches.delete(cache.id);
}
