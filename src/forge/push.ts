// Fetching and pushing, with the user's own git and its credentials.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { TangleError } from "../base/errors.ts";
import { worktreeOf } from "../workspace/branch/branch.ts";
import type { FoundRepository } from "../workspace/git/repository.ts";
import { askGit } from "./remotes.ts";
import { type Place, runTool } from "./tool.ts";

const withoutLogins = (text: string): string => text.replace(/(https?:\/\/)[^/\s]*@/gi, "$1");

async function reach(place: Place, remote: string, args: string[]): Promise<string> {
  const { exitCode, stdout, stderr } = await runTool(place, ["git", ...args]);
  if (exitCode === 0) return stdout;
  const cause = withoutLogins(
    stderr
      .replace(/^hint:.*\n?/gm, "")
      .trim()
      .slice(-2000),
  );
  throw new TangleError("UNAVAILABLE", `git ${args[0]} failed for ${withoutLogins(remote)}`, { cause });
}

/** The commit of each ref of the remote that matches. */
export async function listRemote(place: Place, remote: string, pattern: string): Promise<Map<string, string>> {
  const lines = (await reach(place, remote, ["ls-remote", "--", remote, pattern])).split("\n").filter(Boolean);
  return new Map(lines.map((line) => line.split("\t").reverse() as [string, string]));
}

/** Nothing if the remote has no such ref. */
export async function fetchCommit(place: Place, remote: string, ref: string): Promise<string | undefined> {
  const commit = (await listRemote(place, remote, ref)).get(ref);
  if (commit && (await askGit(place, "cat-file", "-e", commit)) === undefined)
    await reach(place, remote, [
      "fetch",
      "--quiet",
      "--no-tags",
      "--no-write-fetch-head",
      "--no-recurse-submodules",
      "--",
      remote,
      ref,
    ]);
  return commit;
}

/** It never forces. `as` is the branch's name on the remote. */
export async function pushBranch(
  place: Place,
  repository: FoundRepository,
  remote: string,
  branch: string,
  as: string,
): Promise<void> {
  // A hook such as `npm test` would run the agent's code on this machine, if the branch is what is checked out.
  const skipsHooks = (await worktreeOf(repository.git, branch)) !== undefined;
  if (skipsHooks && existsSync(join(repository.commonDir, "lfs/objects")))
    await reach(place, remote, ["lfs", "push", remote, branch]);
  const isTracking = (await askGit(place, "config", `branch.${branch}.remote`)) !== undefined;
  const flags = [...(skipsHooks ? ["--no-verify"] : []), ...(isTracking ? [] : ["--set-upstream"]), "--no-follow-tags"];
  await reach(place, remote, ["push", "--quiet", ...flags, "--", remote, `refs/heads/${branch}:refs/heads/${as}`]);
}
