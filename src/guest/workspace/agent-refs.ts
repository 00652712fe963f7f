// The agent's refs, read by hand, because git would first read the agent's config.
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { formatOf, initRepository, isObjectId, type Repository, writeGitFile } from "../../workspace/git/repository.ts";
import { PORTABLE_INDEX_CONFIG } from "../../workspace/git/stage.ts";
import type { LeftOut } from "../../workspace/git/transfer.ts";
import { walkTree } from "../../workspace/tree/walk.ts";

export function readLines(file: string): string[] {
  try {
    return statSync(file).isFile() ? readFileSync(file, "utf8").split("\n") : [];
  } catch {
    return [];
  }
}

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

/** The last commit of each stretch of work on a detached HEAD that a checkout then left behind, newest first. */
export function leftBehind(gitDir: string, log: string): string[] {
  const tips: string[] = [];
  let arrivedAt: string | undefined;
  for (const line of readLines(join(gitDir, log))) {
    const from = /\tcheckout: moving from (\S+) to /.exec(line)?.[1];
    if (!from) continue;
    const [before, after] = line.split(" ");
    // Git names a detached HEAD by its id. One that is still where it arrived was only looked at.
    if (isObjectId(from) && before !== arrivedAt && before !== after) tips.unshift(from);
    arrivedAt = after;
  }
  return tips;
}

export const countStashes = (gitDir: string): number =>
  readRef(gitDir, "refs/stash") ? Math.max(1, readLines(join(gitDir, "logs/refs/stash")).filter(Boolean).length) : 0;

const OPERATION_FILES = [
  ["rebase", "rebase-merge/head-name"],
  ["rebase", "rebase-apply/rebasing"],
  ["am", "rebase-apply/applying"],
  ["merge", "MERGE_HEAD"],
  ["cherry-pick", "CHERRY_PICK_HEAD"],
  ["revert", "REVERT_HEAD"],
] as const;

export const unfinishedOperation = (gitDir: string): LeftOut["unfinished"] =>
  OPERATION_FILES.find(([, file]) => readLines(join(gitDir, file)).length > 0)?.[0];

/** Makes a repository in the empty `folder` that works on the objects of the agent's `gitDir`, without its config. */
export function withoutConfig(folder: string, gitDir: string, head: string): Repository {
  initRepository(folder, formatOf(head), PORTABLE_INDEX_CONFIG);
  writeGitFile(folder, "HEAD", [head]);
  const env = { GIT_OBJECT_DIRECTORY: join(gitDir, "objects"), GIT_SHALLOW_FILE: join(gitDir, "shallow") };
  return { gitDir: folder, env };
}
