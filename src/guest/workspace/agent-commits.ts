// The agent's commits, read from a `.git` that may be in any state.
import { commitsBetween, makeCommit, readCommit, replayCommits } from "../../workspace/git/commits.ts";
import { diffTrees, editTree } from "../../workspace/git/objects.ts";
import { type Git, ignoreGitError, runGit } from "../../workspace/git/run.ts";
import type { TreeEntry } from "../../workspace/tree/walk.ts";
import { readRef } from "./agent-refs.ts";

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
