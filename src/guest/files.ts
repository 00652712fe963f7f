// Answers the API's requests about the sandbox's files.

import { constants, createReadStream } from "node:fs";
import { appendFile, chmod, lstat, mkdir, readFile, realpath, stat, unlink, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import {
  type FileAction,
  type FileEntry,
  type FileReplies,
  type FileRequest,
  MAX_FILE_BYTES,
  MAX_LISTED,
} from "../api/files.ts";
import { errnoOf, TangleError } from "../base/errors.ts";
import { oneAtATime } from "../base/one-at-a-time.ts";
import type { Layout } from "../channel/protocol.ts";
import type { Stream } from "../channel/stream.ts";
import { encodeName, isWithin } from "../workspace/tree/paths.ts";
import { removeTree } from "../workspace/tree/remove.ts";
import { isMissing, namesIn } from "../workspace/tree/walk.ts";
import { atPath, sizeOf } from "./file-path.ts";
import { searchApart } from "./search-process.ts";

async function search(
  request: FileRequest<"search">,
  layout: Layout,
  signal: AbortSignal,
): Promise<FileReplies["search"]> {
  await stat(request.path);
  return searchApart({ ...request, cwd: layout.cwd ?? layout.workspace, maxFileBytes: MAX_FILE_BYTES }, signal);
}

const invalid = (what: string, nextStep?: string): TangleError =>
  new TangleError("VALIDATION_ERROR", what, { nextStep });

const tooLarge = (path: string, nextStep: string): TangleError =>
  new TangleError("LIMIT_EXCEEDED", `${path} is larger than ${MAX_FILE_BYTES / 2 ** 20} MiB`, { nextStep });

async function read({ path, encoding, offset, length }: FileRequest<"read">): Promise<FileReplies["read"]> {
  const size = await sizeOf(path);
  if (length === undefined && size - offset > MAX_FILE_BYTES)
    throw tooLarge(path, "Download it, or read it in parts with an offset and a length.");
  const part = Bun.file(path).slice(offset, offset + (length ?? MAX_FILE_BYTES));
  const bytes = Buffer.from(await part.arrayBuffer());
  const hash = bytes.length === size ? Bun.SHA256.hash(bytes, "hex") : undefined;
  return { content: bytes.toString(encoding), encoding, size, hash };
}

async function hashOf(path: string): Promise<string> {
  await sizeOf(path);
  const hasher = new Bun.SHA256();
  for await (const bytes of createReadStream(path)) hasher.update(bytes);
  return hasher.digest("hex");
}

const unlessMissing = (thrown: unknown): undefined => {
  if (!isMissing(thrown)) throw thrown;
};

async function write(request: FileRequest<"write">): Promise<FileReplies["write"]> {
  const { path, content, encoding, mode, append, expectedHash } = request;
  if (expectedHash && expectedHash !== (await hashOf(path).catch(unlessMissing))) {
    throw new TangleError("CONFLICT", `${path} has changed`, {
      cause: "its SHA-256 is not expectedHash",
      nextStep: "Read it again.",
    });
  }
  const { O_WRONLY, O_CREAT, O_APPEND, O_TRUNC, O_NONBLOCK } = constants;
  await mkdir(dirname(path), { recursive: true });
  // Without O_NONBLOCK, opening a pipe that nobody reads would wait for ever.
  const flag = O_WRONLY | O_CREAT | O_NONBLOCK | (append ? O_APPEND : O_TRUNC);
  await (append ? appendFile : writeFile)(path, Buffer.from(content, encoding), { flag });
  if (mode !== undefined) await chmod(path, mode);
  return { path };
}

async function edit({ path, oldText, newText, replaceAll }: FileRequest<"edit">): Promise<FileReplies["edit"]> {
  if ((await sizeOf(path)) > MAX_FILE_BYTES) throw tooLarge(path, "Change it with a command.");
  // One character a byte, so that the rest of the file is kept whatever its encoding.
  const asBytes = (text: string): string => Buffer.from(text).toString("latin1");
  const parts = (await readFile(path, "latin1")).split(asBytes(oldText));
  const replacements = parts.length - 1;
  if (replacements === 0) throw invalid(`${path} does not hold that text`, "Whitespace must match too.");
  if (replacements > 1 && !replaceAll)
    throw invalid(`${path} holds that text ${replacements} times`, "Give more of its context, or set replaceAll.");
  await writeFile(path, parts.join(asBytes(newText)), "latin1");
  return { path, replacements };
}

async function describe({ path }: FileRequest<"stat">): Promise<FileEntry> {
  const stats = await lstat(encodeName(path));
  const [isFile, isDir, isSymlink] = [stats.isFile(), stats.isDirectory(), stats.isSymbolicLink()];
  return {
    name: basename(path).toWellFormed(),
    path: path.toWellFormed(),
    type: isFile ? "file" : isDir ? "directory" : isSymlink ? "symlink" : "other",
    size: stats.size,
    isDir,
    isFile,
    isSymlink,
    mode: stats.mode & 0o7777,
    owner: String(stats.uid),
    group: String(stats.gid),
    modTime: stats.mtime.toISOString(),
    accessTime: stats.atime.toISOString(),
    target: isSymlink ? await realpath(path).catch(() => undefined) : undefined,
  };
}

async function list({ path }: FileRequest<"list">): Promise<FileReplies["list"]> {
  if (!(await stat(path)).isDirectory()) return { entries: [await describe({ path })], total: 1 };
  const names = namesIn(path, "");
  const entries: FileEntry[] = [];
  for (const name of names.slice(0, MAX_LISTED)) {
    // Bun's `join` would spoil a name that is not UTF-8.
    const entry = await describe({ path: join(path, "/") + name }).catch(unlessMissing);
    if (entry) entries.push(entry);
  }
  return { entries, total: names.length };
}

async function exists({ path }: FileRequest<"exists">): Promise<FileReplies["exists"]> {
  return { path, exists: (await lstat(path).catch(unlessMissing)) !== undefined };
}

async function remove({ path, recursive }: FileRequest<"remove">, layout: Layout): Promise<FileReplies["remove"]> {
  if ((await lstat(path)).isDirectory()) {
    const [real, ...kept] = await Promise.all([realpath(path), realpath(layout.workspace), realpath(layout.home)]);
    if (kept.some((folder) => isWithin(folder, real)))
      throw invalid(`${path} holds the whole workspace or home folder`, "Name what is in it, or delete the sandbox.");
    if (!recursive) throw invalid(`${path} is a folder`, "Add --recursive to remove it with all that is in it.");
    await removeTree(path);
  } else await unlink(path);
  return { path, deleted: true };
}

async function makeFolder({ path, recursive }: FileRequest<"mkdir">): Promise<FileReplies["mkdir"]> {
  await mkdir(path, { recursive }).catch((thrown) => {
    if (errnoOf(thrown) === "EEXIST") throw new TangleError("CONFLICT", `${path} already exists`);
    if (errnoOf(thrown) !== "ENOENT" || recursive) throw thrown;
    throw new TangleError("NOT_FOUND", `The sandbox has no ${dirname(path)}`, { nextStep: "Add --parents." });
  });
  return { path, created: true };
}

const ACTIONS = { read, write, edit, list, search, stat: describe, exists, remove, mkdir: makeFolder };

/** Takes the request as JSON bytes and answers likewise, as either may be larger than a message. */
export async function serveFiles(action: FileAction, stream: Stream, layout: Layout): Promise<void> {
  const request = JSON.parse(await stream.text());
  const reply = await atPath(action, request.path, layout, (path) => {
    const act = (): Promise<object> => ACTIONS[action]({ ...request, path }, layout, stream.signal);
    // Of two writers with one `expectedHash`, only the first may win.
    return action === "write" || action === "edit" ? oneAtATime(`file ${path}`, act) : act();
  });
  await stream.writeJson(reply);
}
