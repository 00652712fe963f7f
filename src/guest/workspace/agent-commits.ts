// The agent's commits, read from a `.git` that may be in any state.
import { commitsBetween, replayCommits } from "../../contract/git/commits.ts";
import { diffTrees, editTree } from "../../contract/git/objects.ts";
import { type Git, ignoreGitError, runGit } from "../../contract/git/run.ts";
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
