// Puts the changes on a new branch. Only objects and that one ref are written to the user's repository.
import { join } from "node:path";
import { TangleError } from "../../contract/errors.ts";
import { type Commit, commitsBetween, makeCommit, readCommit, replayCommits } from "../../contract/git/commits.ts";
import {
  diffTrees,
  type Edits,
  editTree,
  listTree,
  MODE,
  type PathChange,
  packRevisions,
  pathsWithMode,
  sameVersion,
  storePack,
} from "../../contract/git/objects.ts";
import { borrowObjects, type FoundRepository, findRepository, resolveCommit } from "../../contract/git/repository.ts";
import { type Git, GitError, runGit, tryGit } from "../../contract/git/run.ts";
import { fold } from "../../contract/git/unsafe-paths.ts";
import { ancestorsOf, namePaths } from "../../contract/tree/paths.ts";
import { readLinkBlob, refuseEscapingLinks, refuseUnsafePaths } from "./guard.ts";
import { type ApplyRequest, targetFolder, withChanges } from "./unpack-changes.ts";

export interface AppliedBranch {
  commit: string;
  /** How many commits the branch has beyond the one that the sandbox was made from. */
  commits: number;
  notes: string[];
}

type Origin = NonNullable<ApplyRequest["changes"]["origin"]>;

export async function applyToBranch(request: ApplyRequest & { branch: string }): Promise<AppliedBranch> {
  const { base, result } = request.changes;
  const { repository, origin } = await findOrigin(request);
  const ref = await newBranchRef(repository.git, request.branch);
  return withChanges(request, async (git) => {
    borrowObjects(git.gitDir, join(repository.commonDir, "objects"));
    const changes = await diffTrees(git, base, result);
    refuseUnsafePaths(changes.map(({ path }) => path));
    const notes: string[] = [];
    const keepsIds = base === origin.commit && !origin.prefix;
    const commit = keepsIds ? result : await replay(git, base, await commitsBetween(git, base, result), origin, notes);
    await guardLinks(git, commit, origin.prefix, changes);

    if (commit !== origin.commit) {
      await storePack(repository.git, packRevisions(git, [commit, `^${origin.commit}`]), ["--fsck-objects"]);
    }
    // The empty old value makes git refuse a branch that has appeared meanwhile.
    await runGit(repository.git, ["update-ref", "-m", "tangle: apply", ref, commit, ""]).catch((thrown: unknown) => {
      throw thrown instanceof GitError ? branchTaken(request.branch, thrown.stderr) : thrown;
    });
    return { commit, commits: (await commitsBetween(git, origin.commit, commit)).length, notes };
  });
}

async function findOrigin({
  target,
  changes,
  signal,
}: ApplyRequest): Promise<{ repository: FoundRepository; origin: Origin }> {
  const { origin } = changes;
  const refuse = (cause: string, nextStep = "Apply without --branch to change the files in place."): TangleError =>
    new TangleError("SOURCE_INVALID", `No branch can be made in ${target}`, { cause, nextStep });
  const repository = await findRepository(targetFolder(target), signal);
  if (!repository) throw refuse("It is not in a git repository.");
  if (!origin) throw refuse("The sandbox was not made from a commit, so there is none to branch from.");
  if ((await resolveCommit(repository.git, origin.commit)) !== origin.commit) {
    const nextStep = "Fetch that commit, or apply without --branch.";
    throw refuse(`It lacks commit ${origin.commit}, which the sandbox was made from.`, nextStep);
  }
  return { repository, origin };
}

function branchTaken(branch: string, cause?: string): TangleError {
  return new TangleError("CONFLICT", `The branch name ${branch} is taken`, {
    cause,
    nextStep: "Give --branch another name.",
  });
}

async function newBranchRef(git: Git, branch: string): Promise<string> {
  const ref = `refs/heads/${branch}`;
  if (/^(-|(HEAD|@)$)|\0/.test(branch) || (await tryGit(git, ["check-ref-format", ref])) === undefined) {
    const nextStep = "Use a name such as fix/login, with no spaces.";
    throw new TangleError("USAGE", `${JSON.stringify(branch)} is not a valid branch name`, { nextStep });
  }
  const isUnbornHead = (await tryGit(git, ["symbolic-ref", "--quiet", "HEAD"])) === ref;
  if (isUnbornHead || (await resolveCommit(git, ref))) throw branchTaken(branch);
  return ref;
}

/** Rebuilds the commits on the origin, leaving out the user's uncommitted work wherever the agent did not touch it. */
async function replay(git: Git, base: string, commits: Commit[], origin: Origin, notes: string[]): Promise<string> {
  const committed = await listTree(git, origin.commit);
  const editsOf = new Map<string, Edits>();
  const uncommitted: Edits = new Map();
  const inSubmodules = new Set<string>();
  for (const { id } of commits) {
    const edits: Edits = new Map();
    for (const change of await diffTrees(git, base, id)) {
      const path = origin.prefix + change.path;
      if (ancestorsOf(path).some((folder) => committed.get(folder)?.mode === MODE.submodule)) inSubmodules.add(path);
      else {
        const original = committed.get(path);
        if (!sameVersion(original?.mode === MODE.tree ? undefined : original, change.before))
          uncommitted.set(path, change.before);
        edits.set(path, change.after);
      }
    }
    editsOf.set(id, edits);
  }

  let onto = origin.commit;
  if (uncommitted.size > 0) {
    const [tree, { timeMs }] = await Promise.all([editTree(git, onto, uncommitted), readCommit(git, base)]);
    onto = await makeCommit(git, {
      tree,
      parent: onto,
      message: "Add uncommitted work that the agent built on",
      timeMs,
    });
    notes.push(
      `The first commit holds your uncommitted changes to files that the agent touched: ${namePaths([...uncommitted.keys()])}.`,
    );
  }
  if (inSubmodules.size > 0) {
    notes.push(
      `Changes inside submodules are not on the branch; apply without --branch to get them: ${namePaths([...inSubmodules])}.`,
    );
  }
  return replayCommits(git, commits, { base, onto }, ({ id }) => editTree(git, onto, editsOf.get(id) ?? new Map()));
}

async function guardLinks(git: Git, commit: string, prefix: string, changes: PathChange[]): Promise<void> {
  const added = changes.filter(({ after }) => after?.mode === MODE.link).map(({ path }) => path);
  if (added.length === 0) return;
  const entries = await listTree(git, commit);
  const folded = new Map(pathsWithMode(entries, MODE.link).map((path) => [fold(path), entries.get(path)]));
  await refuseEscapingLinks(added, async (path) => {
    const version = entries.get(prefix + path) ?? folded.get(fold(prefix + path));
    return version?.mode === MODE.link ? readLinkBlob(git, version) : undefined;
  });
}
