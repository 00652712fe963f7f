import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { LIMITS } from "../../base/names.ts";
import { readUserText, resolveUserPath } from "../../formats/user-file.ts";
import { type FileSource, type Opened, openText } from "./file-source.ts";

const CLUTTER = new Set([".git", ".DS_Store", "__pycache__"]);

/** `above` holds the real paths of the folders that led here, outermost first. */
async function open(path: string, above: string[]): Promise<Opened> {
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

const sourceAt = (path: string, above: string[]): FileSource => ({ label: path, path, open: () => open(path, above) });

export const localSource = (typed: string): FileSource => sourceAt(resolveUserPath(typed), []);
