// The commits that take a branch from its tip to a new result. None of the tip's own is ever dropped.
import { TangleError } from "../../base/errors.ts";
import { mergeCommits } from "../changes/merge.ts";
import { listCommits } from "../git/commits.ts";
import { isAncestor, type Repository, treeOf } from "../git/repository.ts";
import { type Git, tryGit } from "../git/run.ts";
import { namePaths } from "../tree/paths.ts";
import type { Committer } from "./committer.ts";
import type { Rebuilt } from "./rebuild.ts";
import type { BranchRecord } from "./record.ts";

export interface Work extends Pick<Rebuilt, "commit" | "merged"> {
  branch: string;
  origin: string;
  /** Has the work's objects, and borrows the user's. */
  scratch: Repository;
  /** The user's repository, which alone knows all of its history. */
  user: Git;
  committer: Committer;
}

const inOrder = ({ scratch, commit, origin, merged }: Work, flags: string[]) =>
  listCommits(scratch, ["--topo-order", "--reverse", ...flags, commit, ...[origin, ...merged].map((id) => `^${id}`)]);

/** For a new branch: the same commits, as the user's. */
export async function copyCommits(work: Work): Promise<string> {
  const copies = new Map<string, string>();
  for (const { id, tree, parents } of await inOrder(work, [])) {
    const copiedParents = parents.map((parent) => copies.get(parent) ?? parent);
    copies.set(id, await work.committer.copy(id, tree, copiedParents));
  }
  return copies.get(work.commit) ?? work.commit;
}

async function mergedTree({ scratch, branch }: Work, ours: string, ancestor: string, theirs: string): Promise<string> {
  const { commit, conflicts } = await mergeCommits({ store: scratch.gitDir }, { ours, ancestor, theirs }, "Merge");
  if (conflicts.length === 0) return treeOf(scratch, commit);
  throw new TangleError("APPLY_CONFLICT", `The work conflicts with other commits on ${branch}, which is unchanged`, {
    cause: namePaths(conflicts),
    nextStep: `Check ${branch} out and run \`tangle agent prompt --continue --resolve "Go on"\`, or give --branch another name.`,
    details: { files: conflicts },
  });
}

/** Adds to `tip` each commit that came after `since`, which is a state of the work that the branch has had. */
async function pickCommits(work: Work, tip: string, since: string): Promise<string> {
  const { scratch, commit, merged, committer } = work;
  const later = await inOrder(work, ["--first-parent", `^${since}`]);
  // With none, the work has gone back to an earlier step.
  for (const { id, parents } of later.length > 0 ? later : [{ id: commit, parents: [] }]) {
    const tree = await mergedTree(work, tip, since, id);
    const others = parents.filter((parent) => merged.includes(parent));
    if (others.length > 0 || tree !== (await treeOf(scratch, tip)))
      tip = await committer.copy(id, tree, [tip, ...others]);
    since = id;
  }
  return tip;
}

/** The conversation has moved to a later commit of the user's, which the branch takes in first. */
async function followOrigin(work: Work, tip: string, earlier: BranchRecord): Promise<string> {
  const { scratch, user, origin, commit, committer } = work;
  const tree = await mergedTree(work, tip, earlier.rebuilt, commit);
  let parents = [tip];
  if (!(await isAncestor(user, origin, tip))) {
    const ancestor = (await tryGit(user, ["merge-base", tip, origin])) ?? earlier.origin;
    const plain = await mergeCommits({ store: scratch.gitDir }, { ours: tip, ancestor, theirs: origin }, "Merge");
    const title = `Merge commit '${origin.slice(0, 12)}' into ${work.branch}\n`;
    if (plain.conflicts.length > 0) parents = [tip, origin];
    else parents = [await committer.write(await treeOf(scratch, plain.commit), [tip, origin], title)];
  }
  const [first = tip] = parents;
  return parents.length === 1 && tree === (await treeOf(scratch, first))
    ? first
    : committer.copy(commit, tree, parents);
}

/** `earlier` is what the same conversation last put on the branch. */
export async function advance(work: Work, tip: string, earlier: BranchRecord | undefined): Promise<string> {
  const { user, origin } = work;
  if (earlier?.origin === origin) return pickCommits(work, tip, earlier.rebuilt);
  if (earlier && !(await isAncestor(user, earlier.written, origin))) return followOrigin(work, tip, earlier);
  return (await isAncestor(user, tip, origin)) ? copyCommits(work) : pickCommits(work, tip, origin);
}
