// Puts changes on a branch: a new one, or one that has earlier work of theirs. Only objects and that ref are written,
// unless the branch is checked out.
import { tmpdir } from "node:os";
import { join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { readLinkBlob, refuseEscapingLinks, refuseUnsafePaths } from "../apply/guard.ts";
import { type ApplyRequest, targetFolder, unpackChanges } from "../apply/unpack-changes.ts";
import { diffTrees, listTree, MODE, type PathChange, packRevisions, pathsWithMode, storePack } from "../git/objects.ts";
import { operationInProgress } from "../git/operation.ts";
import {
  borrowObjects,
  type FoundRepository,
  findRepository,
  isAncestor,
  resolveCommit,
  treeOf,
} from "../git/repository.ts";
import { type Git, GitError, runGit, tryGit } from "../git/run.ts";
import { fold } from "../tree/paths.ts";
import { withTempFolder } from "../tree/remove.ts";
import { advance, copyCommits } from "./advance.ts";
import { shellEnv } from "./clean-filters.ts";
import { openCommitter } from "./committer.ts";
import type { Turn } from "./message.ts";
import { type Origin, rebuild } from "./rebuild.ts";
import { type BranchRecord, BranchRecords } from "./record.ts";

export interface BranchRequest extends ApplyRequest {
  branch: string;
  home: string;
  about: { lineage: string; turns: Turn[]; carried: string[] };
  /** Where the branch's pull request is. The branch goes on from there if it is missing or behind. */
  upstream?: string;
}

export interface AppliedBranch {
  commit: string;
  /** How many commits the branch has gained. */
  commits: number;
  isNew: boolean;
  /** Its files are those of the result, with no other commit's changes among them. */
  isExact: boolean;
  notes: string[];
  /** Set when the branch lacks some of the changes. */
  partial?: true;
}

export async function applyToBranch(request: BranchRequest): Promise<AppliedBranch> {
  const { changes, branch, about, signal } = request;
  const { repository, origin } = await findOrigin(request);
  const user = repository.git;
  const records = new BranchRecords(request.home, repository);
  const { before, tip, earlier, record } = await findTip(request, repository, origin, records);
  return withTempFolder(tmpdir(), async (gitDir) => {
    const scratch = { gitDir, signal };
    await unpackChanges(scratch, request);
    borrowObjects(gitDir, join(repository.commonDir, "objects"));
    const changed = await diffTrees(scratch, changes.base, changes.result);
    refuseUnsafePaths(changed.map(({ path }) => path));
    const { notes, partial, hasCarried, ...rebuilt } = await rebuild(
      scratch,
      repository,
      origin,
      changes,
      about.carried,
    );
    if (earlier) await storePack(scratch, Bun.file(records.packOf(earlier)).stream());
    const fresh = about.turns.filter(({ id }) => !earlier?.turns.includes(id));
    const turns = fresh.length > 0 ? fresh : about.turns.slice(-1);
    const committer = await openCommitter(scratch, repository, turns, hasCarried);
    const work = { ...rebuilt, branch, origin: origin.commit, scratch, user, committer };
    const commit = await (tip ? advance(work, tip, earlier) : copyCommits(work));
    await guardLinks(scratch, commit, origin.prefix, changed);

    const known = [origin.commit, ...rebuilt.merged].map((id) => `^${id}`);
    const gained = [commit, ...known, ...(tip ? [`^${tip}`] : [])];
    const commits = Number(await runGit(scratch, ["rev-list", "--count", ...gained, "--"]));
    if (commits > 0) await storePack(user, packRevisions(scratch, gained), ["--fsck-objects"]);
    const isOnOrigin = await isAncestor(user, origin.commit, "HEAD");
    const parent = record?.parent ?? (isOnOrigin ? await tryGit(user, ["symbolic-ref", "--quiet", "HEAD"]) : undefined);
    const state = {
      parent,
      branch,
      lineage: about.lineage,
      origin: origin.commit,
      rebuilt: rebuilt.commit,
      base: changes.base,
      result: changes.result,
    };
    const move = { turns: about.turns.map(({ id }) => id), before, written: commit, writtenAt: Date.now() };
    await records.save({ ...state, ...move, earlier: record }, packRevisions(scratch, [rebuilt.commit, ...known]));
    await moveBranch(repository, branch, before, commit);
    const isExact = (await treeOf(scratch, commit)) === (await treeOf(scratch, rebuilt.commit));
    return { commit, commits, isNew: !tip, isExact, notes: [...notes, ...committer.notes], partial };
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

export async function checkBranchName(git: Git, branch: string): Promise<void> {
  if (!/^(-|(HEAD|@)$)|\0/.test(branch) && (await tryGit(git, ["check-ref-format", `refs/heads/${branch}`])) === "")
    return;
  const nextStep = "Use a name such as fix/login, with no spaces.";
  throw new TangleError("USAGE", `${JSON.stringify(branch)} is not a valid branch name`, { nextStep });
}

/** Otherwise moving the branch would merge in the commits of whatever branch the user has switched to. */
async function followsTheSameLine(
  git: Git,
  { origin: earlier, parent }: BranchRecord,
  origin: string,
): Promise<boolean> {
  return (
    earlier === origin ||
    Boolean(parent && (await isAncestor(git, earlier, origin)) && (await isAncestor(git, origin, parent)))
  );
}

/** `before` is where the ref is, and `tip` what the work goes on top of. It refuses a branch that is other work. */
async function findTip(
  { branch, about, upstream }: BranchRequest,
  { git, ownDir }: FoundRepository,
  origin: Origin,
  records: BranchRecords,
): Promise<{ before?: string; tip?: string; record?: BranchRecord; earlier?: BranchRecord }> {
  await checkBranchName(git, branch);
  const ref = `refs/heads/${branch}`;
  const before = await resolveCommit(git, ref);
  if (!before && (await tryGit(git, ["symbolic-ref", "--quiet", "HEAD"])) === ref) throw branchTaken(branch);
  const tip = upstream && (!before || (await isAncestor(git, before, upstream))) ? upstream : before;
  if (!tip) return {};
  if (upstream && !(await isAncestor(git, upstream, tip))) {
    throw new TangleError("CONFLICT", `Your branch ${branch} and the pushed one have diverged`, {
      nextStep: "Bring them together with `git pull` or `git push` on that branch, and go on.",
    });
  }
  const record = records.get(branch, tip);
  const beganOnIt = record && (await isAncestor(git, record.written, origin.commit));
  const isItsOwn =
    record?.lineage === about.lineage && (beganOnIt || (await followsTheSameLine(git, record, origin.commit)));
  if (!isItsOwn && !beganOnIt && !upstream)
    throw branchTaken(
      branch,
      record?.lineage === about.lineage ? "it began from another branch than this work" : "it holds other work",
    );
  const operation = operationInProgress(ownDir);
  if (operation) throw new TangleError("APPLY_REFUSED", `Branch ${branch} was not moved, because of your ${operation}`);
  return { before, tip, record, earlier: isItsOwn ? record : undefined };
}

export async function worktreeOf(git: Git, branch: string): Promise<string | undefined> {
  const blocks = (await runGit(git, ["worktree", "list", "--porcelain"]))
    .split("\n\n")
    .map((block) => block.split("\n"));
  return blocks.find((lines) => lines.includes(`branch refs/heads/${branch}`))?.[0]?.replace(/^worktree /, "");
}

async function moveBranch({ git }: FoundRepository, branch: string, before: string | undefined, commit: string) {
  if (before === commit) return;
  const workTree = before && (await worktreeOf(git, branch));
  const checkout = workTree ? { gitDir: join(workTree, ".git"), workTree, caller: shellEnv() } : undefined;
  // Given the old value, git refuses a branch that has appeared or moved meanwhile.
  const update = ["update-ref", "-m", "tangle: apply", `refs/heads/${branch}`, commit, before ?? ""];
  const forward = [
    "merge",
    "--quiet",
    "--ff-only",
    "--no-autostash",
    "--no-overwrite-ignore",
    "--no-verify-signatures",
    commit,
  ];
  await runGit(checkout ?? git, checkout ? forward : update).catch((thrown: unknown) => {
    if (!(thrown instanceof GitError)) throw thrown;
    if (!checkout) throw branchTaken(branch, thrown.stderr);
    const advice = { cause: thrown.stderr, nextStep: "Commit or stash your edits, and run this again." };
    throw new TangleError(
      "APPLY_CONFLICT",
      `Branch ${branch} is checked out in ${workTree}, and could not be moved`,
      advice,
    );
  });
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
