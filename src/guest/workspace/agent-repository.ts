// The agent's refs, index and commits, from a `.git` that may be in any state. Its index is only read.
// Refs are read by hand, because git would first read the agent's config.

import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { tryRead } from "../../base/try-read.ts";
import { LEFTOVERS_TITLE } from "../../workspace/git/commits.ts";
import type { NewCommit, ObjectStore } from "../../workspace/git/object-store.ts";
import { diffIndex, MODE, type PathChange } from "../../workspace/git/objects.ts";
import {
  formatOf,
  initRepository,
  isObjectId,
  type Repository,
  withIndex,
  writeGitFile,
} from "../../workspace/git/repository.ts";
import { type Git, ignoreGitError } from "../../workspace/git/run.ts";
import { PORTABLE_INDEX_CONFIG } from "../../workspace/git/stage.ts";
import { statAt, type TreeEntry, walkTree } from "../../workspace/tree/walk.ts";

/** Our own folder in the sandbox, which lasts as long as the workspace. */
export const scratchIn = (home: string): string => join(home, ".tangle", "capture");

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

/** The id of each ref, by its full name. The source's refs are left out where they can be told from the agent's. */
export async function listRefs(gitDir: string): Promise<Map<string, string>> {
  const packed = readLines(join(gitDir, "packed-refs"));
  // Git starts the file with a comment. A snapshot, which puts only the source's refs there, does not.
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

/** `head`, or a commit on it if `tree` differs. The same files give the same id. */
export async function commitLeftovers(
  objects: ObjectStore,
  head: string,
  tree: string,
  changed: TreeEntry[],
  squash?: Pick<NewCommit, "message" | "merged">,
): Promise<string> {
  const parent = await objects.readCommit(head);
  if (parent.tree === tree) return head;
  const timeMs = changed.reduce((latest, { stats }) => Math.max(latest, stats.mtimeMs), parent.timeMs);
  return objects.commit({ tree, parents: [head], message: LEFTOVERS_TITLE, timeMs, ...squash });
}
