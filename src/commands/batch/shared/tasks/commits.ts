// Finding the commit that each task starts at, before anything runs.
import { existsSync, mkdirSync, realpathSync } from "node:fs";
import { rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import { TangleError } from "../../../../base/errors.ts";
import { tangleHome } from "../../../../base/local-engine.ts";
import { status } from "../../../../cli/progress.ts";
import { findRepository, resolveCommit } from "../../../../workspace/git/repository.ts";
import { type Git, GitError, runGit, tryGit } from "../../../../workspace/git/run.ts";
import { withTempFolder } from "../../../../workspace/tree/remove.ts";
import type { WrittenTask } from "./foreign.ts";

const withNetwork = (git: Git, signal: AbortSignal): Git => ({
  ...git,
  ...{ caller: process.env as Record<string, string>, signal, detached: true },
  env: { GIT_ALLOW_PROTOCOL: "https:http:ssh:file", GIT_LFS_SKIP_SMUDGE: "1" },
});

/** Kept in the Tangle home, for the next batch. */
async function cloneOf(repo: string, signal: AbortSignal): Promise<string> {
  const [url, folder] = [`https://github.com/${repo}`, join(tangleHome(), "datasets", "repositories", repo)];
  if (existsSync(folder)) return folder;
  status.info(`Cloning ${url}`);
  mkdirSync(dirname(folder), { recursive: true, mode: 0o700 });
  await withTempFolder(dirname(folder), async (draft) => {
    await runGit(withNetwork({}, signal), ["clone", "--quiet", url, join(draft, "clone")]).catch((thrown) => {
      if (!(thrown instanceof GitError)) throw thrown;
      const nextStep = "Clone it yourself, and give the folder to --from.";
      throw new TangleError("SOURCE_INVALID", `Could not clone ${url}`, { cause: thrown.stderr, nextStep });
    });
    // Another command may have got there first.
    await rename(join(draft, "clone"), folder).catch((thrown) => existsSync(folder) || Promise.reject(thrown));
  });
  return folder;
}

/** Makes `ref` a commit's whole id, or says what is wrong. `from` is the batch's own folder. */
export async function settleCommit(
  task: WrittenTask,
  from: string | undefined,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { ref, repo } = task;
  delete task.repo;
  if (!ref) return undefined;
  if (!from && repo) task.from = await cloneOf(repo, signal);
  const folder = task.from ?? from;
  if (!folder) return "it starts at a commit, so it needs --from with a clone";
  const found = existsSync(folder) ? await findRepository(realpathSync(folder), signal) : undefined;
  if (!found) return `${folder} is not in a git repository`;
  let commit = await resolveCommit(found.git, ref);
  if (!commit && task.from) {
    // It may be newer than the clone, or on no branch.
    await runGit(withNetwork(found.git, signal), ["fetch", "--quiet", "origin", ref]).catch(() =>
      signal.throwIfAborted(),
    );
    commit = await resolveCommit(found.git, ref);
  }
  if (!commit) return `${task.from ? repo : folder} has no commit ${ref}`;
  task.ref = commit;
  return undefined;
}

/** Whether a copy of `from` would have that file. */
export async function isCopiedWith(from: string, file: string, signal: AbortSignal): Promise<boolean> {
  if (!existsSync(from)) return false;
  const found = await findRepository(realpathSync(from), signal);
  const path = realpathSync(file);
  if (!path.startsWith(`${found?.git.workTree ?? realpathSync(from)}/`)) return false;
  const git = found && {
    ...found.git,
    caller: process.env as Record<string, string>,
    env: { GIT_LITERAL_PATHSPECS: "0" },
  };
  return !git || (await tryGit(git, ["check-ignore", "--quiet", path])) === undefined;
}
