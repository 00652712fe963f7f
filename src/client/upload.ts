// Sending a source to a server, as the tar that it takes.
import { writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { ProgressEvent } from "../api/sandbox.ts";
import { TangleError } from "../base/errors.ts";
import { LIMITS } from "../base/names.ts";
import { tooLarge } from "../formats/user-file.ts";
import { packHistory } from "../workspace/source/history.ts";
import {
  entriesOf,
  readSource,
  repositoryState,
  type Source,
  staysBehind,
  whileReadingSource,
  withheldState,
} from "../workspace/source/read.ts";
import { writeCiphertexts } from "../workspace/source/secrets.ts";
import { UPLOAD_PARTS, type UploadManifest } from "../workspace/source/upload.ts";
import { type ArchivePart, packTrees } from "../workspace/tree/archive.ts";
import { withTempFolder } from "../workspace/tree/remove.ts";
import { stateKey } from "../workspace/tree/state-key.ts";
import { namesIn, statAt, type TreeEntry } from "../workspace/tree/walk.ts";
import { call } from "./call.ts";
import { type Client, eitherSignal } from "./client.ts";
import { recordFolder } from "./project.ts";
import type { RemoteTarget } from "./target.ts";

/** Writes what is not yet a file, the history, ciphertexts and the manifest, to `scratch`. */
async function prepareArchive(
  source: Source,
  scratch: string,
): Promise<{ parts: ArchivePart[]; historyBytes: number }> {
  const { root, repository, files, included, withheld, locked, absent, emptySubmodules } = source;
  const into = join(scratch, "packs");
  const history = repository && (await packHistory(repository, { into, scratch }));
  const manifest: UploadManifest = {
    included,
    withheld,
    absent,
    emptySubmodules,
    workdir: source.workdir || undefined,
  };
  if (repository) {
    const { format, prefix, head, branch, settings, isPartial } = repository;
    const { branches, tracking } = history ? repository : { branches: [], tracking: [] };
    const { tags = [], shallow = [] } = history ?? {};
    manifest.repository = { format, prefix, head, branch, branches, tracking, tags, shallow, settings, isPartial };
  }
  writeFileSync(join(scratch, UPLOAD_PARTS.manifest), JSON.stringify(manifest));
  const paths = [...files.map(({ path }) => path), ...included];
  const lockedRoot = join(scratch, "locked");
  const ciphertexts = await writeCiphertexts(locked, lockedRoot);
  const parts: ArchivePart[] = [
    { root: scratch, paths: [UPLOAD_PARTS.manifest] },
    { root: lockedRoot, paths: ciphertexts.map(({ path }) => path), under: UPLOAD_PARTS.files },
    { root, paths, skip: staysBehind(source), under: UPLOAD_PARTS.files },
  ];
  if (!history) return { parts, historyBytes: 0 };
  const packs = namesIn(into, "").filter((name) => name.endsWith(".pack"));
  return {
    parts: [...parts, { root: into, paths: packs, under: UPLOAD_PARTS.history }],
    historyBytes: packs.reduce((sum, name) => sum + (statAt(into, name)?.size ?? 0), 0),
  };
}

type RemoteClient = Client & { target: RemoteTarget };
type OnProgress = ((event: ProgressEvent) => void) | undefined;

/** So that sandboxes that are made side by side wait for one upload. */
const underWay = new Map<string, Promise<void>>();

function checkSize({ root }: Source, bytes: number): void {
  if (bytes <= LIMITS.uploadBytes) return;
  const error = tooLarge(`An upload of ${root}`, LIMITS.uploadBytes);
  error.advice.nextStep = "Ignore its large files, use a shallow clone, or use --git-url.";
  throw error;
}

/** A file that cannot be read ends the request with its own error, which is no fault of the network's. */
async function sendArchive(client: Client, id: string, parts: ArchivePart[]): Promise<void> {
  const unreadable = new AbortController();
  const signal = eitherSignal(client, unreadable.signal);
  function stream(): ReadableStream<Uint8Array> {
    const tar = packTrees(parts, signal);
    return new ReadableStream({
      async pull(controller) {
        const next = await tar.next().catch((thrown) => unreadable.abort(thrown));
        if (!next) return;
        if (next.done) controller.close();
        else controller.enqueue(next.value);
      },
      cancel: () => void tar.return(undefined),
    });
  }
  const headers = { "content-type": "application/x-tar" };
  await call(client, "PUT /v1/sources/{id}", { params: { id }, stream, headers, signal });
}

async function sendUnlessThere(
  client: RemoteClient,
  id: string,
  source: Source,
  entries: TreeEntry[],
  onProgress: OnProgress,
): Promise<void> {
  const isThere = await call(client, "GET /v1/sources/{id}", { params: { id } }).catch((thrown) => {
    if (TangleError.from(thrown).code !== "NOT_FOUND") throw thrown;
  });
  if (isThere) return;
  const fileBytes = entries.reduce((sum, { stats }) => sum + stats.size, 0);
  checkSize(source, fileBytes);
  await withTempFolder(tmpdir(), async (scratch) => {
    const { parts, historyBytes } = await prepareArchive(source, scratch);
    checkSize(source, fileBytes + historyBytes);
    const size = `${((fileBytes + historyBytes) / 2 ** 20).toFixed(1)} MiB`;
    onProgress?.({ event: "progress", data: { message: `Uploading ${source.root} (${size})` } });
    await sendArchive(client, id, parts);
  });
}

/** Sends what a local snapshot would hold, but for installed dependencies, unless the host has it. Returns its id. */
export function uploadSource(
  client: RemoteClient,
  { path, include }: { path: string; include: readonly string[] },
  onProgress: OnProgress,
): Promise<string> {
  const { target, signal } = client;
  return whileReadingSource(async () => {
    const source = await readSource(path, { home: target.home, include, caller: target.env, signal });
    const entries = await entriesOf(source, signal);
    const state = stateKey([repositoryState(source), source.workdir, source.included, withheldState(source)], entries);
    const id = `${recordFolder(target, source.root)}-${state}`;
    const sending =
      underWay.get(id) ?? sendUnlessThere(client, id, source, entries, onProgress).finally(() => underWay.delete(id));
    underWay.set(id, sending);
    await sending;
    return id;
  });
}
