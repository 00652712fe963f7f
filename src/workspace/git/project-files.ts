import { tmpdir } from "node:os";
import { join } from "node:path";
import { childOf, foldersOf, parentOf, within } from "../tree/paths.ts";
import { withTempFolder } from "../tree/remove.ts";
import { namesIn, pacer, statAt, type TreeEntry } from "../tree/walk.ts";
import { initRepository } from "./repository.ts";
import { type Git, gitFields, ignoreGitError } from "./run.ts";
import { ignorePattern, TOOL_OUTPUT_PATTERNS, VENV_MARKER } from "./tool-output.ts";

export interface ListOptions {
  /** The repository whose index says what is tracked, and whose config is read. With no `gitDir`, nothing is. */
  git: Git;
  /** Where `root` lies in that repository: "" or ending in "/". */
  prefix?: string;
  /** Paths to leave out, with all that is in them. */
  omit?: readonly string[];
  scratch?: string;
}

const MAX_PATTERNS = 200;

/**
 * The files and links under `root` that are tracked, or untracked and neither ignored nor a tool's output.
 * Those of submodules and nested repositories count as plain files.
 */
export async function listProjectFiles(root: string, options: ListOptions): Promise<TreeEntry[]> {
  const { git, omit = [] } = options;
  const pace = pacer(git.signal);
  const isOmitted = within(omit);
  const isRealFolder = realFolderTest(root);
  const files = new Map<string, TreeEntry>();
  for (const path of await askGit(root, options)) {
    await pace();
    const stats = isOmitted(path) || !isRealFolder(parentOf(path)) ? undefined : statAt(root, path);
    if (stats?.isFile() || stats?.isSymbolicLink()) files.set(path, { path, stats });
    else if (stats?.isDirectory() && statAt(root, `${path}/.git`)) {
      for (const entry of await listNested(root, path, options)) files.set(entry.path, entry);
    }
  }
  return [...files.values()];
}

async function listNested(root: string, folder: string, options: ListOptions): Promise<TreeEntry[]> {
  const { git, omit = [], scratch } = options;
  const { caller, signal } = git;
  const workTree = join(root, folder);
  const inside = omit.filter((path) => path.startsWith(`${folder}/`)).map((path) => path.slice(folder.length + 1));
  const list = (gitDir?: string): Promise<TreeEntry[]> =>
    listProjectFiles(workTree, { git: { gitDir, workTree, caller, signal }, omit: inside, scratch });
  const entries = (await list(join(workTree, ".git")).catch(ignoreGitError)) ?? (await list());
  return entries.map(({ path, stats }) => ({ path: childOf(folder, path), stats }));
}

async function askGit(root: string, options: ListOptions): Promise<string[]> {
  const { git, prefix = "", omit = [], scratch = tmpdir() } = options;
  if (!git.gitDir) {
    return withTempFolder(scratch, (gitDir) => {
      initRepository(gitDir);
      return askGit(root, { omit, git: { ...git, gitDir, workTree: root } });
    });
  }
  // Naming omitted paths only spares git the walk; the caller drops them anyway.
  const omitted = omit.filter((path) => !/\p{C}/u.test(path)).slice(0, MAX_PATTERNS);
  const patterns = [...TOOL_OUTPUT_PATTERNS, ...omitted.map((path) => ignorePattern(prefix + path))];
  const flags = ["-z", "-t", "--cached", "--others", "--exclude-standard", ...patterns.map((p) => `--exclude=${p}`)];
  const fields = await gitFields(git, ["ls-files", ...flags, "--", prefix || "."]);
  const listed = fields.map((field) => ({
    untracked: field.startsWith("?"),
    path: field.slice(2 + prefix.length).replace(/\/$/, ""),
  }));
  const markers = listed.filter(({ untracked, path }) => untracked && path.endsWith(`/${VENV_MARKER}`));
  const inVenv = within(markers.map(({ path }) => parentOf(path)));
  return listed.filter(({ untracked, path }) => path && !(untracked && inVenv(path))).map(({ path }) => path);
}

/** The index may still name files in a folder that has since become a link. */
function realFolderTest(root: string): (folder: string) => boolean {
  const known = new Map([["", true]]);
  const test = (folder: string): boolean => {
    const real = known.get(folder) ?? (test(parentOf(folder)) && statAt(root, folder)?.isDirectory() === true);
    known.set(folder, real);
    return real;
  };
  return test;
}

/** All else under `root`, but for `.git`: each outermost file or folder that holds none of `files`. */
export async function listOtherPaths(root: string, files: readonly string[], signal?: AbortSignal): Promise<string[]> {
  const pace = pacer(signal);
  const known = new Set(files);
  const folders = foldersOf(files);
  const others: string[] = [];
  for (const folder of ["", ...folders]) {
    await pace();
    for (const name of namesIn(root, folder)) {
      const path = childOf(folder, name);
      if (!known.has(path) && !folders.has(path) && name !== ".git") others.push(path);
    }
  }
  return others.sort();
}
