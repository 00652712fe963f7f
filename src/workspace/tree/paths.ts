// Paths within a tree: relative, with "/" between names. A byte that is not UTF-8 travels as a lone surrogate.
import { isUtf8 } from "node:buffer";

export function decodeName(bytes: Buffer): string {
  if (isUtf8(bytes)) return bytes.toString();
  return bytes.toString("latin1").replace(/[\x80-\xff]+/g, (run) => {
    const part = Buffer.from(run, "latin1");
    return isUtf8(part) ? part.toString() : String.fromCharCode(...Array.from(part, (byte) => 0xdc00 + byte));
  });
}

export function encodeName(name: string): Buffer {
  if (name.isWellFormed()) return Buffer.from(name);
  return Buffer.concat(
    Array.from(name, (char) => (char.isWellFormed() ? Buffer.from(char) : Buffer.of(char.charCodeAt(0) - 0xdc00))),
  );
}

/** What to hand to `node:fs` for a path under `root`. */
export function onDisk(root: string, path: string): string | Buffer {
  const full = path ? `${root}/${path}` : root;
  return full.isWellFormed() ? full : encodeName(full);
}

export const cString = (text: string | Buffer): Buffer => Buffer.concat([Buffer.from(text), Buffer.of(0)]);

export const childOf = (folder: string, name: string): string => (folder ? `${folder}/${name}` : name);
export const parentOf = (path: string): string => path.slice(0, Math.max(0, path.lastIndexOf("/")));
export const nameOf = (path: string): string => path.slice(path.lastIndexOf("/") + 1);

/** "a/b/c" gives "a", then "a/b". */
export function ancestorsOf(path: string): string[] {
  const ancestors: string[] = [];
  for (let end = path.indexOf("/"); end > 0; end = path.indexOf("/", end + 1)) ancestors.push(path.slice(0, end));
  return ancestors;
}

/** Every folder that holds one of the paths, at any depth. */
export function foldersOf(paths: Iterable<string>): Set<string> {
  const folders = new Set<string>();
  for (const path of paths) {
    for (let folder = parentOf(path); folder && !folders.has(folder); folder = parentOf(folder)) folders.add(folder);
  }
  return folders;
}

/** A test for being one of `roots` or inside one. */
export function within(roots: Iterable<string>): (path: string) => boolean {
  const set = new Set(roots);
  return (path) => set.size > 0 && (set.has(path) || ancestorsOf(path).some((folder) => set.has(folder)));
}

/** For absolute paths: whether `path` is `folder` or lies inside it. */
export const isWithin = (path: string, folder: string): boolean =>
  path === folder || path.startsWith(folder === "/" ? folder : `${folder}/`);

/** A few paths for a message, quoted where they hold anything that a terminal would act on. */
export function namePaths(paths: readonly string[]): string {
  const shown = paths.slice(0, 10).map((path) => (/\p{C}/u.test(path) ? JSON.stringify(path) : path));
  return shown.join(", ") + (paths.length > shown.length ? ` and ${paths.length - shown.length} more` : "");
}

/** A name as a file system that ignores case, accents' form and invisible characters would see it. */
export const fold = (name: string): string =>
  name
    .normalize("NFC")
    .replace(/\p{Cf}/gu, "")
    .toLowerCase();

export const isGitName = (name: string): boolean => /^(\.git|git~1)[. ]*([:\\]|$)/.test(fold(name));

export const isUnsafePath = (path: string): boolean =>
  path.split("/").some((name) => name === "" || name === "." || name === ".." || isGitName(name));

/** A folder and those above it, nearest first, ending with the top (""). */
export const foldersUpFrom = (folder: string): string[] => [...new Set([folder, ...ancestorsOf(folder).reverse(), ""])];
