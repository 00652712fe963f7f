import { createReadStream, readFileSync, readlinkSync } from "node:fs";
import { type Header, type Pack, pack } from "tar-stream";
import { childOf, onDisk } from "./paths.ts";
import { drained } from "./unpack.ts";
import { type TreeEntry, walkTree } from "./walk.ts";

export { unpackTree } from "./unpack.ts";

export interface ArchivePart {
  root: string;
  /** Everything, when absent. */
  paths?: readonly string[];
  skip?: (path: string) => boolean;
  /** Unlike `skip`, it still looks inside a folder that it leaves out. */
  only?: (path: string) => boolean;
  /** The folder of the archive that holds this part. */
  under?: string;
}

const CHUNK_BYTES = 256 * 1024;

/** A tar of the given paths, with all that is in them. */
export function packTree(root: string, paths?: readonly string[], signal?: AbortSignal): AsyncIterable<Uint8Array> {
  return packTrees([{ root, paths }], signal);
}

export async function* packTrees(parts: readonly ArchivePart[], signal?: AbortSignal): AsyncGenerator<Uint8Array> {
  const tar = pack();
  const filling = fill(tar, parts, signal).catch((thrown: Error) => tar.destroy(thrown));
  try {
    // Headers and padding come in tiny pieces. Join them, as the channel is faster with fewer, larger frames.
    let held: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of tar as AsyncIterable<Uint8Array>) {
      held.push(chunk);
      size += chunk.length;
      if (size < CHUNK_BYTES) continue;
      yield Buffer.concat(held);
      [held, size] = [[], 0];
    }
    if (size > 0) yield Buffer.concat(held);
  } finally {
    tar.destroy();
    await filling;
  }
}

async function fill(tar: Pack, parts: readonly ArchivePart[], signal: AbortSignal | undefined): Promise<void> {
  for (const { root, paths, skip, only, under = "" } of parts) {
    for await (const entry of walkTree(root, { paths, skip, signal })) {
      if (only?.(entry.path) ?? true) await addEntry(tar, root, entry, under);
    }
  }
  tar.finalize();
}

async function addEntry(tar: Pack, root: string, { path, stats }: TreeEntry, under: string): Promise<void> {
  const file = onDisk(root, path);
  const name = childOf(under, path);
  const header: Partial<Header> & { name: string } = {
    name,
    mode: stats.mode,
    mtime: new Date(Math.floor(stats.mtimeMs)),
    type: stats.isFile() ? "file" : stats.isDirectory() ? "directory" : "symlink",
    size: stats.isFile() ? stats.size : 0,
    linkname: stats.isSymbolicLink() ? readlinkSync(file) : undefined,
    // The library writes names only as UTF-8.
    pax: name.isWellFormed() ? undefined : { "TANGLE.path": JSON.stringify(name) },
  };
  const written = Promise.withResolvers<Error | null | undefined>();
  const isLarge = stats.isFile() && stats.size > CHUNK_BYTES;
  const sink =
    stats.isFile() && !isLarge
      ? tar.entry(header, readFileSync(file), written.resolve)
      : tar.entry(header, written.resolve);
  sink.on("error", written.resolve);
  if (isLarge) {
    for await (const chunk of createReadStream(file, { highWaterMark: CHUNK_BYTES })) {
      if (sink.destroyed) break;
      if (!sink.write(chunk)) await drained(sink);
    }
    sink.end(undefined);
  }
  const failure = await written.promise;
  if (failure) throw failure;
}
