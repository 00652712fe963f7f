// Packing trees as tars, and unpacking them.
import * as fs from "node:fs";
import { promisify } from "node:util";
import { extract, type Header, type Pack, pack } from "tar-stream";
import { messageOf, TangleError } from "../../base/errors.ts";
import type { Owner } from "./copy.ts";
import { ancestorsOf, childOf, namePaths, onDisk, within } from "./paths.ts";
import { isMissing, openAt, pacer, statAt, type TreeEntry, type WalkOptions, walkTree } from "./walk.ts";

export interface ArchivePart extends Pick<WalkOptions, "paths" | "skip"> {
  root: string;
  /** Unlike `skip`, it still looks inside a folder that it leaves out. */
  only?: (path: string) => boolean;
  /** The folder of the archive that holds this part. */
  under?: string;
  /** Called before an entry is read. */
  open?: (entry: TreeEntry) => void;
}

/** A folder, a link, some text, or the bytes of `file`, which needs its `size`. With `mayGo`, a file that has gone is left out. */
export type TarEntry = Partial<Header> & { name: string; content?: string; file?: string | Buffer; mayGo?: true };

type Bytes = AsyncIterable<Uint8Array>;

const CHUNK_BYTES = 256 * 1024;
const read = promisify(fs.read);

/** A tar of the given paths, with all that is in them. */
export const packTree = (root: string, paths?: readonly string[]): Bytes => packTrees([{ root, paths }]);

export const packTrees = (parts: readonly ArchivePart[], signal?: AbortSignal): AsyncGenerator<Uint8Array> =>
  packEntries(entriesIn(parts, signal));

async function* entriesIn(parts: readonly ArchivePart[], signal?: AbortSignal): AsyncGenerator<TarEntry> {
  for (const { root, paths, skip, only, open, under = "" } of parts) {
    for await (const { path, stats } of walkTree(root, { paths, skip, signal })) {
      if (only && !only(path)) continue;
      open?.({ path, stats });
      const name = childOf(under, path);
      yield {
        name,
        mode: stats.mode,
        mtime: new Date(Math.floor(stats.mtimeMs)),
        type: stats.isFile() ? "file" : stats.isDirectory() ? "directory" : "symlink",
        file: stats.isFile() ? onDisk(root, path) : undefined,
        mayGo: true,
        size: stats.isFile() ? stats.size : 0,
        linkname: stats.isSymbolicLink() ? fs.readlinkSync(onDisk(root, path)) : undefined,
        // The library writes names only as UTF-8.
        pax: name.isWellFormed() ? undefined : { "TANGLE.path": JSON.stringify(name) },
      };
    }
  }
}

export async function* packEntries(entries: AsyncIterable<TarEntry> | TarEntry[]): AsyncGenerator<Uint8Array> {
  const tar = pack();
  const fill = async (): Promise<void> => {
    for await (const entry of entries) await addEntry(tar, entry);
    tar.finalize();
  };
  const filling = fill().catch((thrown: Error) => tar.destroy(thrown));
  try {
    // Headers and padding come in tiny pieces. Join them, as the channel is faster with fewer, larger frames.
    let held: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of tar as Bytes) {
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

/** The file as long as its header says, though it may have grown since, as a log does. */
async function* firstBytes(fd: number, { name, size = 0 }: TarEntry): Bytes {
  for (let at = 0; at < size; ) {
    const length = Math.min(CHUNK_BYTES, size - at);
    const { bytesRead, buffer } = await read(fd, Buffer.allocUnsafe(length), 0, length, at);
    if (bytesRead === 0)
      throw new TangleError("IN_PROGRESS", `${namePaths([name])} shrank while it was read`, {
        nextStep: "Stop what rewrites it, and try again.",
      });
    at += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

async function addEntry(tar: Pack, { content, file, mayGo, ...header }: TarEntry): Promise<void> {
  using files = new DisposableStack();
  let fd: number | undefined;
  try {
    if (file !== undefined) fd = files.adopt(fs.openSync(file, "r"), fs.closeSync);
  } catch (thrown) {
    if (mayGo && isMissing(thrown)) return;
    throw thrown;
  }
  const written = Promise.withResolvers<Error | null | undefined>();
  const isLarge = (header.size ?? 0) > CHUNK_BYTES;
  const body = fd !== undefined && !isLarge ? fs.readFileSync(fd) : content;
  const sink = body === undefined ? tar.entry(header, written.resolve) : tar.entry(header, body, written.resolve);
  sink.on("error", written.resolve);
  if (fd !== undefined && isLarge) {
    for await (const chunk of firstBytes(fd, header)) {
      if (sink.destroyed) break;
      if (!sink.write(chunk)) await drained(sink);
    }
    sink.end(undefined);
  }
  const failure = await written.promise;
  if (failure) throw failure;
}

interface Destination {
  root: string;
  owner?: Owner;
  /** Known to be real folders. No entry may replace a folder, so they stay so. */
  folders: Set<string>;
}

type Sink = Record<"on" | "off", (event: "drain" | "close", listener: () => void) => Sink>;

/** Resolves when a full stream has room again, or has closed. */
async function drained(sink: Sink): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>();
  sink.on("drain", resolve).on("close", resolve);
  await promise;
  sink.off("drain", resolve).off("close", resolve);
}

/** Unpacks a hostile tar: nothing is written outside `root` or through a link, and no device or setuid bit is made. */
export async function unpackTree(
  bytes: Bytes,
  root: string,
  { owner, signal, only }: { owner?: Owner; signal?: AbortSignal; only?: string[] } = {},
): Promise<void> {
  const to: Destination = { root, owner, folders: new Set() };
  const folderHeaders = new Map<string, Header>();
  const pace = pacer(signal);
  const isNamed = only && within(only);
  const tar = extract();
  const feed = async (): Promise<void> => {
    for await (const chunk of bytes) {
      if (tar.destroyed) return;
      if (!tar.write(chunk)) await drained(tar);
    }
    tar.end(undefined);
  };

  fs.mkdirSync(root, { recursive: true });
  if (owner) fs.lchownSync(root, owner.uid, owner.gid);
  feed().catch((thrown: unknown) => tar.destroy(thrown instanceof Error ? thrown : new Error(messageOf(thrown))));
  for await (const entry of tar) {
    await pace();
    const { header } = entry;
    const exactName = (header.pax as Record<string, string> | null)?.["TANGLE.path"];
    const path = safePath(exactName ? String(JSON.parse(exactName)) : header.name);
    const isWanted = isNamed?.(path) ?? true;
    if (isWanted && header.type !== "directory") await writeEntry(to, path, header, entry as Bytes);
    else if (isWanted && path) {
      makeFolders(to, [...ancestorsOf(path), path]);
      folderHeaders.set(path, header);
    }
    entry.resume();
  }
  // Last and deepest first, because a folder may be read-only.
  for (const [path, header] of [...folderHeaders].sort(([a], [b]) => b.length - a.length)) {
    await pace();
    stamp(to, path, header);
  }
}

function refuse(path: string, cause: string): never {
  throw new TangleError("UNSAFE_CHANGE", `The archive's entry ${namePaths([path])} was refused`, { cause });
}

function safePath(name: string): string {
  const names = name.split("/").filter((part) => part && part !== ".");
  // A surrogate outside the range of raw bytes could encode as "/" or ".".
  const disguised = /[\ud800-\udc7f\udd00-\udfff]/u.test(name);
  if (name.startsWith("/") || names.includes("..") || disguised) refuse(name, "It leads outside the folder.");
  return names.join("/");
}

function makeFolders({ root, owner, folders }: Destination, paths: string[]): void {
  for (const path of paths) {
    if (folders.has(path)) continue;
    const existing = statAt(root, path);
    if (existing && !existing.isDirectory()) refuse(path, "It would be written through a link or a file.");
    if (existing) fs.chmodSync(onDisk(root, path), existing.mode | 0o700);
    else fs.mkdirSync(onDisk(root, path));
    if (owner) fs.lchownSync(onDisk(root, path), owner.uid, owner.gid);
    folders.add(path);
  }
}

async function writeEntry(to: Destination, path: string, header: Header, body: Bytes): Promise<void> {
  if (!["file", "contiguous-file", "symlink", "link"].includes(header.type)) return;
  makeFolders(to, ancestorsOf(path));
  const file = onDisk(to.root, path);
  const existing = statAt(to.root, path);
  if (!path || existing?.isDirectory()) refuse(path, "It would replace a folder.");
  if (existing) fs.unlinkSync(file);

  if (header.type === "symlink") fs.symlinkSync(header.linkname ?? "", file);
  else if (header.type === "link") {
    const original = safePath(header.linkname ?? "");
    const isOurs = ancestorsOf(original).every((folder) => to.folders.has(folder));
    if (!isOurs || !statAt(to.root, original)?.isFile()) refuse(path, "It is a hard link to no file of the archive.");
    fs.linkSync(onDisk(to.root, original), file);
  } else {
    using written = openAt(to.root, path, "wx", 0o600);
    for await (const chunk of body) fs.writeFileSync(written.fd, chunk);
  }
  stamp(to, path, header);
}

function stamp({ root, owner }: Destination, path: string, header: Header): void {
  const file = onDisk(root, path);
  if (owner) fs.lchownSync(file, owner.uid, owner.gid);
  fs.lutimesSync(file, header.mtime, header.mtime);
  if (header.type !== "symlink") fs.chmodSync(file, header.mode & 0o777);
}
