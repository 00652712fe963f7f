// A source as the tar that a server takes.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { packHistory } from "../../workspace/source/history.ts";
import { type Source, staysBehind } from "../../workspace/source/read.ts";
import { writeCiphertexts } from "../../workspace/source/secrets.ts";
import { UPLOAD_PARTS, type UploadManifest } from "../../workspace/source/upload.ts";
import type { ArchivePart } from "../../workspace/tree/archive.ts";
import { namesIn, statAt } from "../../workspace/tree/walk.ts";

/** Writes what is not yet a file, the history, ciphertexts and the manifest, to `scratch`. */
export async function prepareArchive(
  source: Source,
  scratch: string,
): Promise<{ parts: ArchivePart[]; historyBytes: number }> {
  const { root, repository, files, included, withheld, locked } = source;
  const history = repository && (await packHistory(repository, scratch));
  const manifest: UploadManifest = { included, withheld };
  if (repository) {
    const { format, prefix, head, branch } = repository;
    manifest.repository = { format, prefix, head, branch, tags: history?.tags ?? [], shallow: history?.shallow ?? [] };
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
  const packs = namesIn(history.packs, "").filter((name) => name.endsWith(".pack"));
  return {
    parts: [...parts, { root: history.packs, paths: packs, under: UPLOAD_PARTS.history }],
    historyBytes: packs.reduce((sum, name) => sum + (statAt(history.packs, name)?.size ?? 0), 0),
  };
}
