// Finding the files that a capture passed over and a person would miss.
import { listOtherPaths } from "../../workspace/git/project-files.ts";
import { toolOutputRoot } from "../../workspace/git/tool-output.ts";
import { MAX_LEFT_OUT } from "../../workspace/git/transfer.ts";
import { childOf, nameOf } from "../../workspace/tree/paths.ts";
import { namesIn, pacer, statAt, walkTree } from "../../workspace/tree/walk.ts";
import { hasToolName, isMarkedAsOutput, looksHandWritten, ProjectLayout, saysItIsGenerated } from "./generated.ts";

interface Hidden {
  /** Files, or a folder in place of its files when they are many. */
  ignored: string[];
  /** Ignored folders with a `.git` of their own, which are not looked into. */
  repositories: string[];
}

const MAX_NAMED_IN_FOLDER = 20;
/** How many files are opened in one search. What is left after that is named unseen. */
const MAX_EXAMINED = 10_000;

const GIT_OWN_FOLDER = /^\.git\/(objects|refs|logs|hooks|modules|worktrees|lfs|annex|rr-cache|rebase-\w+|filter-repo)$/;

/** Notes and scripts that were put in `.git`, from where git cannot add them. */
export async function findFilesInGitFolder(root: string): Promise<string[]> {
  const entries = await Array.fromAsync(walkTree(root, { paths: [".git"], skip: (path) => GIT_OWN_FOLDER.test(path) }));
  return entries.filter(({ path, stats }) => stats.isFile() && looksHandWritten(nameOf(path))).map(({ path }) => path);
}

/** Looks under `root` at all that is neither among `files` nor skipped. */
export async function findHiddenFiles(
  root: string,
  files: readonly string[],
  skip: (path: string) => boolean,
  signal?: AbortSignal,
): Promise<Hidden> {
  const pace = pacer(signal);
  const repositories: string[] = [];
  let layout: ProjectLayout | undefined;
  let examined = 0;

  /** The paths to look at next, or "work". `top` is the outermost ignored path that holds `path`. */
  function examine(path: string, top: string): string[] | "work" {
    if (hasToolName(path) || toolOutputRoot(nameOf(path)) || skip(path)) return [];
    layout ??= new ProjectLayout(files);
    if (layout.isOutput(root, path) || layout.isCompiled(path, top)) return [];
    const stats = statAt(root, path);
    if (stats?.isFile()) return ++examined <= MAX_EXAMINED && saysItIsGenerated(root, path, stats.size) ? [] : "work";
    const names = stats?.isDirectory() ? namesIn(root, path) : [];
    if (isMarkedAsOutput(names)) return [];
    if (names.includes(".git")) {
      repositories.push(path);
      return [];
    }
    return names.map((name) => childOf(path, name));
  }

  async function workUnder(top: string): Promise<string[]> {
    const found: string[] = [];
    const pending = [top];
    for (const path of pending) {
      await pace();
      let next: string[] | "work" = "work";
      try {
        next = examine(path, top);
      } catch {
        // What the agent locked cannot be ruled out.
      }
      if (next !== "work") for (const child of next) pending.push(child);
      else if (found.push(path) > MAX_NAMED_IN_FOLDER) return [top];
    }
    return found;
  }

  const ignored: string[] = [];
  for (const top of await listOtherPaths(root, files, signal)) {
    if (ignored.length >= MAX_LEFT_OUT) break;
    ignored.push(...(await workUnder(top)));
  }
  return { ignored, repositories };
}
