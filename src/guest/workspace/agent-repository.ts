// The agent's refs, index and commits, from a `.git` that may be in any state. Its index is only read.
// Refs are read by hand, because git would first read the agent's config.

import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { tryRead } from "../../base/try-read.ts";
import { commitsBetween, makeCommit, readCommit, replayCommits } from "../../workspace/git/commits.ts";
import { diffIndex, diffTrees, editTree, MODE, type PathChange } from "../../workspace/git/objects.ts";
import {
  formatOf,
  initRepository,
  isObjectId,
  type Repository,
  withIndex,
  writeGitFile,
} from "../../workspace/git/repository.ts";
import { type Git, ignoreGitError, runGit } from "../../workspace/git/run.ts";
import { PORTABLE_INDEX_CONFIG } from "../../workspace/git/stage.ts";
import { VENV_MARKER } from "../../workspace/git/tool-output.ts";
import { parentOf, within } from "../../workspace/tree/paths.ts";
import { statAt, type TreeEntry, walkTree } from "../../workspace/tree/walk.ts";

export const readLines = (file: string): string[] =>
  tryRead(() => (statSync(file).isFile() ? readFileSync(file, "utf8").split("\n") : [])) ?? [];

export function readRef(gitDir: string, name: string): string | undefined {
  let value: string | undefined = `ref: ${name}`;
  for (let hops = 0; value?.startsWith("ref: ") && hops < 6; hops++) {
    const ref: string = value.slice("ref: ".length);
    value =
      readLines(join(gitDir, ref))[0] ??
      readLines(join(gitDir, "packed-refs"))
        .find((line) => line.endsWith(` ${ref}`))
        ?.split(" ")[0];
  }
  return isObjectId(value) ? value : undefined;
}

/** The id of each ref, by its full name. The source's tags are left out where they can be told from the agent's. */
export async function listRefs(gitDir: string): Promise<Map<string, string>> {
  const packed = readLines(join(gitDir, "packed-refs"));
  // Git starts the file with a comment. A snapshot, which puts only the source's tags there, does not.
  const rewritten = packed[0]?.startsWith("#") ? packed : [];
  const refs = new Map<string, string>();
  for (const line of rewritten) {
    const [id, name] = line.split(" ");
    if (name && isObjectId(id)) refs.set(name, id);
  }
  for (const { path, stats } of await Array.fromAsync(walkTree(gitDir, { paths: ["refs"] })).catch(() => [])) {
    const id = stats.isFile() && readRef(gitDir, path);
    if (id) refs.set(path, id);
  }
  return refs;
}

export const idsUnder = (refs: Map<string, string>, prefix: string): string[] =>
  [...refs].filter(([name]) => name.startsWith(prefix)).map(([, id]) => id);

/** Makes a repository in the empty `folder` that works on the objects of the agent's `gitDir`, without its config. */
export function withoutConfig(folder: string, gitDir: string, head: string): Repository {
  initRepository(folder, formatOf(head), { config: PORTABLE_INDEX_CONFIG });
  writeGitFile(folder, "HEAD", [head]);
  const env = { GIT_OBJECT_DIRECTORY: join(gitDir, "objects"), GIT_SHALLOW_FILE: join(gitDir, "shallow") };
  return { gitDir: folder, env };
}

/** The files that the index in `gitDir` has, and `tree` lacks or has in another version. */
export async function stagedAgainst(git: Git, gitDir: string, tree: string): Promise<PathChange[]> {
  if (!statAt(gitDir, "")?.isDirectory() || !statAt(gitDir, "index")?.isFile()) return [];
  const changes = await diffIndex(withIndex(git, join(gitDir, "index")), tree).catch(ignoreGitError);
  return changes?.filter(({ after }) => after && after.mode !== MODE.submodule) ?? [];
}

/** The new files, which count as tracked whatever rule ignores them. A Python environment is staged only by mistake. */
export function addedPaths(staged: PathChange[]): string[] {
  const added = staged.filter(({ before }) => !before).map(({ path }) => path);
  const inVenv = within(added.filter((path) => path.endsWith(`/${VENV_MARKER}`)).map(parentOf));
  return added.filter((path) => !inVenv(path));
}

/** The tip of the agent's commits, rid of unwanted paths; `base` if they are damaged or do not descend from it. */
export async function agentHead(
  git: Git,
  agentGitDir: string,
  base: string,
  isUnwanted: (path: string) => boolean,
): Promise<string> {
  const head = readRef(agentGitDir, "HEAD");
  if (!head || head === base) return base;
  const clean = async (): Promise<string> => {
    const commits = await commitsBetween(git, base, head);
    const tip = await replayCommits(git, commits, { base, onto: base }, async ({ tree }) => {
      const unwanted = (await diffTrees(git, base, tree)).filter(({ path, before }) => !before && isUnwanted(path));
      return unwanted.length ? editTree(git, tree, new Map(unwanted.map(({ path }) => [path, undefined]))) : tree;
    });
    await runGit(git, ["rev-list", "--objects", "--quiet", tip, `^${base}`, "--"]);
    return tip;
  };
  return (await clean().catch(ignoreGitError)) ?? base;
}

/** `head`, or a commit on it if `tree` differs. The same files give the same id. */
export async function commitLeftovers(git: Git, head: string, tree: string, files: TreeEntry[]): Promise<string> {
  const [parent, changes] = await Promise.all([readCommit(git, head), diffTrees(git, head, tree)]);
  if (changes.length === 0) return head;
  const changed = new Set(changes.map(({ path }) => path));
  const times = files.filter(({ path }) => changed.has(path)).map(({ stats }) => stats.mtimeMs);
  const timeMs = times.reduce((latest, time) => Math.max(latest, time), parent.timeMs);
  return makeCommit(git, { tree, parent: head, message: "Add the agent's uncommitted work", timeMs });
}
