import { readdir, stat } from "node:fs/promises";
import { basename, join, relative } from "node:path";
import { type FileReplies, type FileRequest, MAX_FILE_BYTES, MAX_LISTED } from "../../api/files.ts";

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

export async function search(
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
    for (const [index, line] of content
      .replace(/\r?\n$/, "")
      .split(/\r?\n/)
      .entries()) {
      const at = line.search(expression);
      if (at === -1) continue;
      if (found.matches.length === MAX_LISTED) return { ...found, truncated: true };
      const from = line.length > SHOWN_CHARACTERS ? Math.max(0, at - SHOWN_BEFORE_MATCH) : 0;
      found.matches.push({ path, line: index + 1, text: line.slice(from, from + SHOWN_CHARACTERS) });
    }
  }
  return found;
}
