import { tmpdir } from "node:os";
import { join } from "node:path";
import { ancestorsOf, childOf, foldersOf, parentOf, within } from "../tree/paths.ts";
import { withTempFolder } from "../tree/remove.ts";
import { namesIn, pacer, statAt, type TreeEntry } from "../tree/walk.ts";
import { MODE } from "./objects.ts";
import { initRepository } from "./repository.ts";
import { type Git, gitFields, ignoreGitError, runGit } from "./run.ts";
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

export interface Project {
  /** Those of submodules and nested repositories are among them. */
  files: TreeEntry[];
  /** Those of them that are links, untracked, in another repository, in conflict, or hidden from git's sight. */
  unusual: TreeEntry[];
  /** The folders of those other repositories. */
  nested: string[];
  /** The outermost paths that a sparse checkout keeps off the disk. */
  absent: string[];
  /** The submodules that are checked out, each before those inside it, and the others. */
  submodules: string[];
  emptySubmodules: string[];
}

/** Git's tag for the path, as in `ls-files -v`, and the path. */
type Listed = [tag: string, path: string];

/** The files and links under `root` that are tracked, or untracked and neither ignored nor a tool's output. */
export async function listProject(root: string, options: ListOptions): Promise<Project> {
  const { git, omit = [] } = options;
  const pace = pacer(git.signal);
  const isOmitted = within(omit);
  const isRealFolder = realFolderTest(root);
  const project: Project = { files: [], unusual: [], nested: [], absent: [], submodules: [], emptySubmodules: [] };
  const absent = new Set<string>();
  let last = "";
  for (const [tag, path] of await askGit(root, options)) {
    const pause = pace();
    if (pause) await pause;
    // A file with a conflict is listed once for each side.
    if (path === last) continue;
    last = path;
    const stats = isOmitted(path) || !isRealFolder(parentOf(path)) ? undefined : statAt(root, path);
    if (!stats) {
      if (tag === "S" || tag === "s") absent.add(ancestorsOf(path).find((folder) => !isRealFolder(folder)) ?? path);
    } else if (stats.isFile() || stats.isSymbolicLink()) {
      const entry = { path, stats };
      project.files.push(entry);
      if (tag !== "H" || !stats.isFile()) project.unusual.push(entry);
    } else if (stats.isDirectory() && statAt(root, `${path}/.git`))
      await addNested(project, root, [tag, path], options);
    else if (stats.isDirectory() && tag !== "?" && (await isSubmodule(git, (options.prefix ?? "") + path)))
      project.emptySubmodules.push(path);
  }
  return { ...project, absent: [...absent] };
}

const isSubmodule = async (git: Git, path: string): Promise<boolean> =>
  (await runGit(git, ["ls-files", "--stage", "--", path])).startsWith(MODE.submodule);

async function addNested(project: Project, root: string, [tag, folder]: Listed, options: ListOptions): Promise<void> {
  const { git, omit = [], scratch } = options;
  const { caller, signal } = git;
  const workTree = join(root, folder);
  const inside = omit.filter((path) => path.startsWith(`${folder}/`)).map((path) => path.slice(folder.length + 1));
  const list = (gitDir?: string): Promise<Project> =>
    listProject(workTree, { git: { gitDir, workTree, caller, signal }, omit: inside, scratch });
  const nested = (await list(join(workTree, ".git")).catch(ignoreGitError)) ?? (await list());
  const placed = (path: string): string => childOf(folder, path);
  for (const { path, stats } of nested.files) {
    const entry = { path: placed(path), stats };
    for (const list of [project.files, project.unusual]) list.push(entry);
  }
  project.nested.push(folder);
  if (tag === "?") return;
  project.submodules.push(folder, ...nested.submodules.map(placed));
  project.emptySubmodules.push(...nested.emptySubmodules.map(placed));
}

async function askGit(root: string, options: ListOptions): Promise<Listed[]> {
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
  const flags = ["-z", "-v", "--cached", "--others", "--exclude-standard", ...patterns.map((p) => `--exclude=${p}`)];
  const fields = await gitFields(git, ["ls-files", ...flags, "--", prefix || "."]);
  const listed = fields.map(
    (field): Listed => [field[0] ?? "", field.slice(2 + prefix.length, field.endsWith("/") ? -1 : undefined)],
  );
  const markers = listed.filter(([tag, path]) => tag === "?" && path.endsWith(`/${VENV_MARKER}`));
  const inVenv = within(markers.map(([, path]) => parentOf(path)));
  return listed.filter(([tag, path]) => path && !(tag === "?" && inVenv(path)));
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
export function listOtherPaths(root: string, files: readonly string[], signal?: AbortSignal): Promise<string[]> {
  const folders = foldersOf(files);
  return namesBeside(root, new Set(files), folders, ["", ...folders], signal);
}

async function namesBeside(
  root: string,
  files: Set<string>,
  folders: Set<string>,
  opened: string[],
  signal?: AbortSignal,
): Promise<string[]> {
  const pace = pacer(signal);
  const others: string[] = [];
  for (const folder of opened) {
    await pace();
    for (const name of namesIn(root, folder)) {
      const path = childOf(folder, name);
      if (!files.has(path) && !folders.has(path) && name !== ".git") others.push(path);
    }
  }
  return others.sort();
}

/** The outermost paths that the index lacks, ignored or not. */
export async function listUntracked(git: Git): Promise<string[]> {
  const fields = await gitFields(git, ["ls-files", "-z", "--others", "--directory"]);
  return fields.map((field) => field.replace(/\/$/, ""));
}

/** As `listOtherPaths`, but it opens only the folders that git could not answer for. */
export async function otherPathsAmong(
  root: string,
  untracked: string[],
  { unusual, nested, emptySubmodules }: Project,
  signal?: AbortSignal,
): Promise<string[]> {
  const tops = [...new Set([...untracked, ...nested])];
  const isInside = within(tops);
  const own = [...unusual.map(({ path }) => path), ...emptySubmodules].filter(isInside);
  const [known, folders] = [new Set(own), foldersOf(own)];
  const inside = await namesBeside(root, known, folders, [...folders].filter(isInside), signal);
  return [
    ...untracked.filter((path) => !known.has(path) && !folders.has(path) && !nested.includes(path)),
    ...inside,
  ].sort();
}
