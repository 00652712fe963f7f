// The agent's commits, read from a `.git` that may be in any state.
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { commitsBetween, replayCommits } from "../../contract/git/commits.ts";
import { diffTrees, editTree } from "../../contract/git/objects.ts";
import { isObjectId } from "../../contract/git/repository.ts";
import { type Git, ignoreGitError, runGit } from "../../contract/git/run.ts";

function readLines(file: string): string[] {
  try {
    return statSync(file).isFile() ? readFileSync(file, "utf8").split("\n") : [];
  } catch {
    return [];
  }
}

/** Read by hand, because git would first read the agent's config. */
function readHead(gitDir: string): string | undefined {
  let [value] = readLines(join(gitDir, "HEAD"));
  for (let hops = 0; value?.startsWith("ref: ") && hops < 5; hops++) {
    const ref = value.slice("ref: ".length);
    const packed = readLines(join(gitDir, "packed-refs")).find((line) => line.endsWith(` ${ref}`));
    value = readLines(join(gitDir, ref))[0] ?? packed?.split(" ")[0];
  }
  return isObjectId(value) ? value : undefined;
}

/** The tip of the agent's commits, rid of unwanted paths; `base` if they are damaged or do not descend from it. */
export async function agentHead(
  git: Git,
  agentGitDir: string,
  base: string,
  isUnwanted: (path: string) => boolean,
): Promise<string> {
  const head = readHead(agentGitDir);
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
