import * as fs from "node:fs";
import { extract, type Header } from "tar-stream";
import { messageOf, TangleError } from "../../base/errors.ts";
import type { Owner } from "./copy.ts";
import { ancestorsOf, namePaths, onDisk } from "./paths.ts";
import { pacer, statAt } from "./walk.ts";

interface Destination {
  root: string;
  owner?: Owner;
  /** Known to be real folders. No entry may replace a folder, so they stay so. */
  folders: Set<string>;
}

interface Sink {
  on(event: "drain" | "close", listener: () => void): unknown;
  off(event: "drain" | "close", listener: () => void): unknown;
}

/** Resolves when a full stream has room again, or has closed. */
export function drained(sink: Sink): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => {
      sink.off("drain", done);
      sink.off("close", done);
      resolve();
    };
    sink.on("drain", done);
    sink.on("close", done);
  });
}

/** Unpacks a hostile tar: nothing is written outside `root` or through a link, and no device or setuid bit is made. */
export async function unpackTree(
  bytes: AsyncIterable<Uint8Array>,
  root: string,
  { owner, signal }: { owner?: Owner; signal?: AbortSignal } = {},
): Promise<void> {
  const to: Destination = { root, owner, folders: new Set() };
  const folderHeaders = new Map<string, Header>();
  const pace = pacer(signal);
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
    if (header.type !== "directory") await writeEntry(to, path, header, entry as AsyncIterable<Uint8Array>);
    else if (path) {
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

async function writeEntry(
  to: Destination,
  path: string,
  header: Header,
  body: AsyncIterable<Uint8Array>,
): Promise<void> {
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
    const descriptor = fs.openSync(file, "wx", 0o600);
    try {
      for await (const chunk of body) fs.writeFileSync(descriptor, chunk);
    } finally {
      fs.closeSync(descriptor);
    }
  }
  stamp(to, path, header);
}

function stamp({ root, owner }: Destination, path: string, header: Header): void {
  const file = onDisk(root, path);
  if (owner) fs.lchownSync(file, owner.uid, owner.gid);
  fs.lutimesSync(file, header.mtime, header.mtime);
  if (header.type !== "symlink") fs.chmodSync(file, header.mode & 0o777);
}
