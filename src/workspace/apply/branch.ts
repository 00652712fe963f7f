// Puts the changes on a new branch. We write only objects and that one ref to the user's repository.
import { tmpdir } from "node:os";
import { join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { type Commit, commitsBetween, readCommitText, replayCommits, SQUASH_TITLE } from "../git/commits.ts";
import { commitEdits, ObjectStore } from "../git/object-store.ts";
import {
  diffTrees,
  type Edits,
  isRegular,
  listTree,
  MODE,
  type PathChange,
  packRevisions,
  pathsWithMode,
  sameVersion,
  storePack,
  type Version,
} from "../git/objects.ts";
import {
  borrowObjects,
  type FoundRepository,
  findRepository,
  type Repository,
  resolveCommit,
} from "../git/repository.ts";
import { type Git, GitError, runGit, tryGit } from "../git/run.ts";
import { findSecrets } from "../source/secrets.ts";
import { ancestorsOf, fold, isUnsafePath, namePaths } from "../tree/paths.ts";
import { withTempFolder } from "../tree/remove.ts";
import { walkTree } from "../tree/walk.ts";
import { createCleaner, shellEnv } from "./clean-filters.ts";
import { readLinkBlob, refuseEscapingLinks, refuseUnsafePaths } from "./guard.ts";
import { refusePlainText } from "./plain-text.ts";
import { type ApplyRequest, targetFolder, unpackChanges } from "./unpack-changes.ts";

export interface AppliedBranch {
  commit: string;
  /** How many commits the branch has beyond the one that the sandbox was made from. */
  commits: number;
  notes: string[];
  /** Set when the branch lacks some of the changes. */
  partial?: true;
}

type Tree = Map<string, Version>;
type Origin = NonNullable<ApplyRequest["changes"]["origin"]>;

export async function applyToBranch(request: ApplyRequest & { branch: string }): Promise<AppliedBranch> {
  const { base, result } = request.changes;
  const { repository, origin } = await findOrigin(request);
  const ref = await newBranchRef(repository.git, request.branch);
  return withTempFolder(tmpdir(), async (gitDir) => {
    const git = { gitDir, signal: request.signal };
    await unpackChanges(git, request);
    borrowObjects(gitDir, join(repository.commonDir, "objects"));
    const changes = await diffTrees(git, base, result);
    refuseUnsafePaths(changes.map(({ path }) => path));
    const { commit, merged, ...rest } = await rebuild(git, repository, origin, request.changes);
    await guardLinks(git, commit, origin.prefix, changes);

    if (commit !== origin.commit) {
      await storePack(
        repository.git,
        packRevisions(git, [commit, ...[origin.commit, ...merged].map((id) => `^${id}`)]),
        ["--fsck-objects"],
      );
    }
    // The empty old value makes git refuse a branch that has appeared meanwhile.
    await runGit(repository.git, ["update-ref", "-m", "tangle: apply", ref, commit, ""]).catch((thrown: unknown) => {
      throw thrown instanceof GitError ? branchTaken(request.branch, thrown.stderr) : thrown;
    });
    return { commit, commits: (await commitsBetween(git, origin.commit, commit)).length, ...rest };
  });
}

async function findOrigin(request: ApplyRequest): Promise<{ repository: FoundRepository; origin: Origin }> {
  const { target, changes, signal } = request;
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

const branchTaken = (branch: string, cause?: string): TangleError =>
  new TangleError("CONFLICT", `The branch name ${branch} is taken`, { cause, nextStep: "Give --branch another name." });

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

/** What the commits change, as paths of the whole repository. */
interface Work {
  /** For each commit, all that differs from the base. */
  editsOf: Map<string, Edits>;
  /** The base's version of each file that is touched. */
  before: Edits;
  inSubmodules: Set<string>;
}

async function readWork(git: Git, base: string, commits: Commit[], prefix: string, committed: Tree): Promise<Work> {
  const work: Work = { editsOf: new Map(), before: new Map(), inSubmodules: new Set() };
  const isInSubmodule = (path: string): boolean =>
    ancestorsOf(path).some((folder) => committed.get(folder)?.mode === MODE.submodule);
  for (const { id } of commits) {
    const edits: Edits = new Map();
    for (const change of await diffTrees(git, base, id)) {
      const path = prefix + change.path;
      if (isInSubmodule(path)) work.inSubmodules.add(path);
      else {
        work.before.set(path, change.before);
        edits.set(path, change.after);
      }
    }
    work.editsOf.set(id, edits);
  }
  return work;
}

/**
 * Rebuilds the commits on the origin, through the user's filters, and without their uncommitted work wherever the
 * agent did not touch it. A commit that comes out the same keeps its id.
 */
async function rebuild(
  git: Repository,
  repository: FoundRepository,
  origin: Origin,
  { base, result, included = [] }: ApplyRequest["changes"],
): Promise<Pick<AppliedBranch, "commit" | "notes" | "partial"> & { merged: string[] }> {
  const [commits, committed] = await Promise.all([commitsBetween(git, base, result), listTree(git, origin.commit)]);
  const { editsOf, before, inSubmodules } = await readWork(git, base, commits, origin.prefix, committed);
  const committedFile = (path: string): Version | undefined =>
    committed.get(path)?.mode === MODE.tree ? undefined : committed.get(path);
  const differences = (edits: Edits): Edits =>
    new Map([...edits].filter(([path, version]) => !sameVersion(committedFile(path), version)));

  const inBase = new Map([...(await listTree(git, base))].map(([path, version]) => [origin.prefix + path, version]));
  const unlikeOrigin = differences(inBase);
  const paths = [...new Set([...before.keys(), ...unlikeOrigin.keys()])];
  const cleaner = await createCleaner({ git, repository, origin: origin.commit, committed, inBase, paths });
  const uncommitted = differences(await cleaner.clean(differences(before)));
  const cleanedOf = new Map<string, Edits>();
  for (const [id, edits] of editsOf) cleanedOf.set(id, await cleaner.clean(edits));
  const root = repository.git.workTree;
  const broughtPaths = [
    ...included.map((path) => origin.prefix + path),
    ...[...unlikeOrigin].filter(([, version]) => isRegular(version)).map(([path]) => path),
  ].filter((path) => !isUnsafePath(path));
  const brought = await Array.fromAsync(walkTree(root, { paths: broughtPaths, signal: git.signal }));
  const secrets = await findSecrets({ root, git: { ...repository.git, caller: shellEnv() }, prefix: "" }, brought);
  const plain = new Set(secrets.filter(({ sign }) => sign === "filter").map(({ path }) => path));
  await refusePlainText(git, {
    root,
    credentials: secrets.filter(({ path }) => !plain.has(path) || !unlikeOrigin.has(path)),
    decrypted: new Map([...unlikeOrigin].filter(([path]) => cleaner.isEncrypted(path) || plain.has(path))),
    encrypted: cleaner.encrypted,
    unencrypted: cleaner.unencrypted,
    committed,
    commits,
  });

  await using objects = new ObjectStore(git, repository.format);
  const notes: string[] = [];
  let onto = origin.commit;
  if (uncommitted.size > 0) {
    const { timeMs } = await objects.readCommit(base);
    onto = await commitEdits(git, onto, uncommitted, {
      message: "Add uncommitted work that the agent built on",
      timeMs,
    });
    notes.push(
      `The first commit holds your uncommitted changes to files that the agent touched: ${namePaths([...uncommitted.keys()])}.`,
    );
  }
  if (inSubmodules.size > 0) {
    notes.push(
      `Changes inside submodules are not on the branch, nor are new commits for them; apply without --branch to get the files: ${namePaths([...inSubmodules])}.`,
    );
  }
  const wasLocked = (path: string): boolean =>
    cleaner.isEncrypted(path) && committed.has(path) && !unlikeOrigin.has(path);
  const changedUnseen = [...(editsOf.get(result)?.keys() ?? [])].filter(wasLocked);
  if (changedUnseen.length > 0) {
    notes.push(
      `The agent changed encrypted files that it could not read; check them before merging: ${namePaths(changedUnseen)}.`,
    );
  }
  const { tree } = await objects.readCommit(onto);
  const treeFor = ({ id }: Commit): Promise<string> => objects.edit(tree, cleanedOf.get(id) ?? new Map());
  // What was left uncommitted may be only what git converts, such as line endings.
  const [previous, last] = [commits.at(-2), commits.at(-1)];
  const isEmpty =
    previous && last && previous.tree !== last.tree && (await treeFor(previous)) === (await treeFor(last));
  if (last && (await readCommitText(git, last.id)).message.trim().startsWith(SQUASH_TITLE))
    notes.push(
      "The agent rewrote history, as a rebase does, so its work is one commit on the one that you started from.",
    );
  const merged: string[] = [];
  async function mayMerge(id: string): Promise<boolean> {
    const isNew =
      (await resolveCommit(repository.git, id)) === id &&
      (await tryGit(repository.git, ["merge-base", "--is-ancestor", id, origin.commit])) === undefined;
    if (isNew) merged.push(id);
    return isNew;
  }
  return {
    merged,
    commit: await replayCommits(
      git,
      isEmpty && last.parents.join() === previous.id ? commits.slice(0, -1) : commits,
      { base, onto, mayMerge },
      treeFor,
    ),
    notes,
    partial: inSubmodules.size > 0 || undefined,
  };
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
