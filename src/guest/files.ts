// Answers the API's requests to read, write, edit, list and search the sandbox's files.

import { constants } from "node:fs";
import { appendFile, chmod, lstat, mkdir, readdir, readFile, stat, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import {
  type FileAction,
  type FileEntry,
  type FileReplies,
  type FileRequest,
  MAX_FILE_BYTES,
  MAX_LISTED,
} from "../api/files.ts";
import { errnoOf, messageOf, TangleError } from "../base/errors.ts";
import type { Layout } from "../channel/protocol.ts";
import type { Stream } from "../channel/stream.ts";

const UNSEARCHED = new Set([".git", "node_modules", ".venv", "__pycache__"]);
const SHOWN_CHARACTERS = 300;
const SHOWN_BEFORE_MATCH = 100;

async function* filesUnder(folder: string, onUnreadable: () => void): AsyncGenerator<string> {
  const entries = (await readdir(folder, { withFileTypes: true }).catch(onUnreadable)) ?? [];
  for (const entry of entries.sort((left, right) => (left.name < right.name ? -1 : 1))) {
    if (entry.isFile()) yield join(folder, entry.name);
    else if (entry.isDirectory() && !UNSEARCHED.has(entry.name))
      yield* filesUnder(join(folder, entry.name), onUnreadable);
  }
}

async function search(
  { pattern, path: root, glob, literal, ignoreCase }: FileRequest<"search">,
  workspace: string,
  signal: AbortSignal,
): Promise<FileReplies["search"]> {
  const expression = new RegExp(literal ? RegExp.escape(pattern) : pattern, ignoreCase ? "i" : "");
  const wanted = new Bun.Glob(glob ?? "*");
  const found: FileReplies["search"] = { matches: [], truncated: false, skipped: 0 };
  const skip = (): void => void found.skipped++;
  for await (const file of (await stat(root)).isFile() ? [root] : filesUnder(root, skip)) {
    signal.throwIfAborted();
    if (!wanted.match(glob?.includes("/") ? relative(root, file) : basename(file))) continue;
    const content = Bun.file(file).size > MAX_FILE_BYTES ? skip() : await Bun.file(file).text().catch(skip);
    if (!content || content.includes("\0")) continue;
    const path = file.startsWith(`${workspace}/`) ? relative(workspace, file) : file;
    const lines = content.replace(/\r?\n$/, "").split(/\r?\n/);
    for (const [index, line] of lines.entries()) {
      const at = line.search(expression);
      if (at === -1) continue;
      if (found.matches.length === MAX_LISTED) return { ...found, truncated: true };
      const from = line.length > SHOWN_CHARACTERS ? Math.max(0, at - SHOWN_BEFORE_MATCH) : 0;
      found.matches.push({ path, line: index + 1, text: line.slice(from, from + SHOWN_CHARACTERS) });
    }
  }
  return found;
}

const invalid = (what: string, nextStep?: string): TangleError =>
  new TangleError("VALIDATION_ERROR", what, { nextStep });

const tooLarge = (path: string, nextStep: string): TangleError =>
  new TangleError("LIMIT_EXCEEDED", `${path} is larger than ${MAX_FILE_BYTES / 2 ** 20} MiB`, { nextStep });

/** Refuses pipes and devices, which might never end. */
async function sizeOf(path: string): Promise<number> {
  const stats = await stat(path);
  if (!stats.isFile()) throw invalid(`${path} is ${stats.isDirectory() ? "a folder" : "not a regular file"}`);
  return stats.size;
}

async function read({ path, encoding, offset, length }: FileRequest<"read">): Promise<FileReplies["read"]> {
  const size = await sizeOf(path);
  if (length === undefined && size - offset > MAX_FILE_BYTES) throw tooLarge(path, "Give an offset and a length.");
  const part = Bun.file(path).slice(offset, offset + (length ?? MAX_FILE_BYTES));
  return { content: Buffer.from(await part.arrayBuffer()).toString(encoding), encoding, size };
}

async function write({ path, content, encoding, mode, append }: FileRequest<"write">): Promise<FileReplies["write"]> {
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

async function list({ path }: FileRequest<"list">): Promise<FileReplies["list"]> {
  const names = (await readdir(path)).sort();
  const entries: FileEntry[] = [];
  for (const name of names.slice(0, MAX_LISTED)) {
    const stats = await lstat(join(path, name)).catch(() => undefined);
    const special = stats?.isSymbolicLink() ? "symlink" : "other";
    const type = stats?.isFile() ? "file" : stats?.isDirectory() ? "directory" : special;
    entries.push({ name, type, size: stats?.size ?? 0 });
  }
  return { entries, total: names.length };
}

/** Takes the request as JSON bytes and answers likewise, as either may be larger than a message. */
export async function serveFiles(
  action: FileAction,
  stream: Stream,
  { workspace, home, cwd = workspace }: Layout,
): Promise<void> {
  const request = JSON.parse(Buffer.concat(await Array.fromAsync(stream.bytes())).toString());
  const path = /^~(\/|$)/.test(request.path) ? join(home, request.path.slice(1)) : resolve(cwd, request.path);
  const act = { read, write, edit, list, search }[action];
  const reply = await act({ ...request, path }, cwd, stream.signal).catch((thrown) => {
    if (thrown instanceof TangleError) throw thrown;
    if (errnoOf(thrown) === "ENOENT") throw new TangleError("NOT_FOUND", `The sandbox has no ${path}`);
    throw new TangleError("INVALID_STATE", `Cannot ${action} ${path}`, { cause: messageOf(thrown) });
  });
  await stream.writeAll([Buffer.from(JSON.stringify(reply))]);
}
