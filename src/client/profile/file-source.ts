import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { LIMITS } from "../../base/names.ts";
import { NotText, readUserText, resolveUserPath } from "../../formats/user-file.ts";

/** A file or folder, on this machine or on GitHub. */
export interface FileSource {
  /** What errors call it. */
  label: string;
  /** Its whole path, with forward slashes. */
  path: string;
  open(): Promise<Opened>;
}

export type Opened =
  | { kind: "file"; text: string }
  | { kind: "folder"; children: FileSource[] }
  /** `reason` completes "it is …". */
  | { kind: "unusable"; reason: string };

/** Runs a read that decodes text, and tells a binary file from a failure. */
export async function openText(read: () => Promise<string>): Promise<Opened> {
  const text = await read().catch((thrown) => {
    if (!(thrown instanceof NotText)) throw thrown;
  });
  return text === undefined || text.includes("\0") ? { kind: "unusable", reason: "not text" } : { kind: "file", text };
}

export async function textOf(source: FileSource): Promise<string> {
  const opened = await source.open();
  if (opened.kind === "file") return opened.text;
  const cause = `it is ${opened.kind === "folder" ? "a folder" : opened.reason}`;
  throw new TangleError("FILE_INVALID", `Cannot read ${source.label}`, { cause });
}

const CLUTTER = new Set([".git", ".DS_Store", "__pycache__"]);

/** `above` holds the real paths of the folders that led here, outermost first. */
async function openLocal(path: string, above: string[]): Promise<Opened> {
  const [root] = above;
  const stats = existsSync(path) ? statSync(path) : undefined;
  const real = stats?.isDirectory() || (stats && root) ? realpathSync(path) : path;
  if (root) {
    if (!stats) return { kind: "unusable", reason: "a broken link" };
    if (above.includes(real)) return { kind: "unusable", reason: "a link that loops" };
    if (!real.startsWith(join(root, "/"))) return { kind: "unusable", reason: "a link that leads outside the folder" };
    if (!stats.isFile() && !stats.isDirectory()) return { kind: "unusable", reason: "not an ordinary file" };
  }
  if (!stats?.isDirectory()) return openText(() => readUserText(path, LIMITS.profileBytes));
  const names = readdirSync(path).filter((name) => !CLUTTER.has(name));
  return { kind: "folder", children: names.sort().map((name) => sourceAt(join(path, name), [...above, real])) };
}

const sourceAt = (path: string, above: string[]): FileSource => ({
  label: path,
  path,
  open: () => openLocal(path, above),
});

export const localSource = (typed: string): FileSource => sourceAt(resolveUserPath(typed), []);
