// Finds the lines that match a pattern, in the files that git does not ignore.
import { readdir, stat } from "node:fs/promises";
import { basename, join, relative } from "node:path";
import { tryRead } from "../base/try-read.ts";
import { expressionOf, type Found, type Search } from "./search-process.ts";

const UNSEARCHED = new Set([".git", "node_modules", ".venv", "__pycache__"]);
const SHOWN_CHARACTERS = 300;
const SHOWN_BEFORE_MATCH = 100;
const LIST_IGNORED = ["git", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];

/** Outside a repository nothing is ignored. */
function ignoredUnder(folder: string): Set<string> {
  const listed = tryRead(() => Bun.spawnSync(LIST_IGNORED, { cwd: folder }).stdout.toString()) ?? "";
  return new Set(listed.split("\0").map((path) => join(folder, path.replace(/\/$/, ""))));
}

async function* filesUnder(folder: string, onUnreadable: () => void, known?: Set<string>): AsyncGenerator<string> {
  const entries = (await readdir(folder, { withFileTypes: true }).catch(onUnreadable)) ?? [];
  const ignored = known && !entries.some(({ name }) => name === ".git") ? known : ignoredUnder(folder);
  for (const entry of entries.sort((left, right) => (left.name < right.name ? -1 : 1))) {
    const path = join(folder, entry.name);
    if (ignored.has(path)) continue;
    if (entry.isFile()) yield path;
    else if (entry.isDirectory() && !UNSEARCHED.has(entry.name)) yield* filesUnder(path, onUnreadable, ignored);
  }
}

/** A glob with no slash is for the file's name, at any depth. */
function globFilter(globs: string[]): (path: string) => boolean {
  const matcher = (glob: string): ((path: string) => boolean) => {
    const compiled = new Bun.Glob(glob);
    return (path) => compiled.match(glob.includes("/") ? path : basename(path));
  };
  const wanted = globs.filter((glob) => !glob.startsWith("!")).map(matcher);
  // Leaving out a folder leaves out what is in it.
  const unwanted = globs
    .filter((glob) => glob.startsWith("!"))
    .map((glob) => glob.slice(1).replace(/\/$/, ""))
    .flatMap((glob) => [glob, glob.includes("/") ? `${glob}/**` : `**/${glob}/**`])
    .map(matcher);
  return (path) => (wanted.length === 0 || wanted.some((is) => is(path))) && !unwanted.some((is) => is(path));
}

async function find(search: Search): Promise<Found> {
  const { path: root, cwd, glob = [], maxResults, maxFileBytes } = search;
  const expression = expressionOf(search);
  const isWanted = globFilter([glob].flat());
  const found: Found = { matches: [], truncated: false, skipped: 0 };
  const skip = (): void => void found.skipped++;
  for await (const file of (await stat(root)).isFile() ? [root] : filesUnder(root, skip)) {
    if (!isWanted(relative(root, file) || basename(file))) continue;
    const content = Bun.file(file).size > maxFileBytes ? skip() : await Bun.file(file).text().catch(skip);
    if (!content || content.includes("\0")) continue;
    const path = file.startsWith(`${cwd}/`) ? relative(cwd, file) : file;
    const lines = content.replace(/\r?\n$/, "").split(/\r?\n/);
    for (const [index, line] of lines.entries()) {
      const at = line.search(expression);
      if (at === -1) continue;
      if (found.matches.length === maxResults) return { ...found, truncated: true };
      const from = line.length > SHOWN_CHARACTERS ? Math.max(0, at - SHOWN_BEFORE_MATCH) : 0;
      found.matches.push({ path, line: index + 1, column: at + 1, text: line.slice(from, from + SHOWN_CHARACTERS) });
    }
  }
  return found;
}

export async function runSearch(): Promise<void> {
  await Bun.write(Bun.stdout, JSON.stringify(await find(await Bun.stdin.json())));
}
