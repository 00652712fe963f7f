// What the agent has committed and staged, as it stands on the base.
import { join } from "node:path";
import type { WorkspaceBase } from "../../channel/protocol.ts";
import { type Commit, commitsBetween, replayCommits, SQUASH_TITLE } from "../../workspace/git/commits.ts";
import type { NewCommit, ObjectStore } from "../../workspace/git/object-store.ts";
import { diffTrees, MODE, type PathChange } from "../../workspace/git/objects.ts";
import { isAncestor, withEnv, withIndex } from "../../workspace/git/repository.ts";
import { type Git, gitFields, ignoreGitError, runGit, tryGit } from "../../workspace/git/run.ts";
import { VENV_MARKER } from "../../workspace/git/tool-output.ts";
import { parentOf, within } from "../../workspace/tree/paths.ts";
import { stampOf } from "../../workspace/tree/stamp.ts";
import { statAt } from "../../workspace/tree/walk.ts";
import { readRef, stagedAgainst } from "./agent-repository.ts";
import { isOverflow } from "./overflow.ts";

export interface AgentHistory {
  /** The tip of its commits; the base if they are damaged or do not descend from where it began. */
  head: string;
  /** It has commits, but `head` cannot hold them. */
  isRewritten: boolean;
  /** From the base to `head`. */
  committed: PathChange[];
  /** What its index has that its HEAD has not. */
  staged: PathChange[];
  /** The new files among both. */
  tracked: Set<string>;
}

interface HistoryRequest extends WorkspaceBase {
  git: Git;
  objects: ObjectStore;
  agentGitDir: string;
  upper?: string;
  /** The base's. */
  tree: string;
  unwanted(paths: readonly string[]): Promise<Set<string>>;
  overflowBytes?: number;
}

const addedIn = (changes: PathChange[]): string[] => changes.filter(({ before }) => !before).map(({ path }) => path);
const isSubmodule = ({ before, after }: PathChange): boolean => [before?.mode, after?.mode].includes(MODE.submodule);

/** The agent commits on the source's HEAD. Copies of those commits go on the base, which also has the uncommitted work. */
async function copyOntoBase(request: HistoryRequest, head: string, copies: Map<string, string>): Promise<string> {
  const { git, objects, base, start = base, tree, unwanted } = request;
  const known = copies.get(head);
  if (known) return known;
  let [from, commits] = [base, await commitsBetween(git, base, head)];
  if (commits.length === 0 && start !== base) [from, commits] = [start, await commitsBetween(git, start, head)];
  async function treeFor(commit: Commit): Promise<string> {
    const changes = await diffTrees(git, from, commit.tree);
    const dropped = await unwanted(addedIn(changes));
    if (from === base) return objects.edit(commit.tree, new Map([...dropped].map((path) => [path, undefined])));
    const kept = changes.filter((change) => !dropped.has(change.path) && !isSubmodule(change));
    return objects.edit(tree, new Map(kept.map(({ path, after }) => [path, after])));
  }
  const made = new Map(copies);
  const tip = await replayCommits(git, commits, { base: from, onto: base }, treeFor, made);
  await runGit(git, ["rev-list", "--objects", "--quiet", tip, `^${base}`, "--"]);
  for (const [id, copy] of made) copies.set(id, copy);
  return tip;
}

export async function readAgentHistory(request: HistoryRequest, copies: Map<string, string>): Promise<AgentHistory> {
  const { git, agentGitDir, upper, base, start = base, unwanted, overflowBytes } = request;
  const ownHead = readRef(agentGitDir, "HEAD") ?? start;
  const hasMoved = ownHead !== start && ownHead !== base;
  const mayHaveStaged = !upper || ownHead !== start || statAt(upper, ".git/index");
  const [copied = base, staged] = await Promise.all([
    hasMoved ? copyOntoBase(request, ownHead, copies).catch(ignoreGitError) : base,
    mayHaveStaged ? stagedAgainst(git, agentGitDir, ownHead) : [],
  ]);
  const bytes =
    overflowBytes && (await tryGit(git, ["rev-list", "--objects", "--disk-usage", copied, `^${base}`, "--"]));
  const head = isOverflow(Number(bytes), overflowBytes) ? base : copied;
  const committed = head === base ? [] : (await diffTrees(git, base, head)).filter((one) => !isSubmodule(one));
  const added = addedIn(staged);
  // A Python environment is staged only by mistake.
  const inVenv = within(added.filter((path) => path.endsWith(`/${VENV_MARKER}`)).map(parentOf));
  const dropped = await unwanted(added);
  const tracked = new Set([...addedIn(committed), ...added.filter((path) => !dropped.has(path) && !inVenv(path))]);
  return {
    head,
    isRewritten: hasMoved && copied === base,
    committed,
    staged: staged.filter(({ path }) => !dropped.has(path)),
    tracked,
  };
}

/** The commit that stands for a history that was rebased, amended or reset. */
export async function describeRewrite(
  git: Git,
  agentGitDir: string,
  given: string[] = [],
): Promise<Pick<NewCommit, "message" | "merged">> {
  const history = withEnv(git, { GIT_SHALLOW_FILE: join(agentGitDir, "shallow") });
  const head = readRef(agentGitDir, "HEAD") ?? "";
  const merged: string[] = [];
  for (const id of new Set(given)) if (await isAncestor(history, id, head)) merged.push(id);
  return { message: `${SQUASH_TITLE}\n\nIt rewrote the history that it was given.`, merged };
}

/** Changes whenever `readAgentHistory` might answer otherwise. */
export const historyStamp = (agentGitDir: string): string =>
  `${readRef(agentGitDir, "HEAD")} ${stampOf(statAt(agentGitDir, "index"))}`;

let sparse = { stamp: "", paths: new Set<string>() };

/** The files that a sparse checkout keeps off the disk, which the agent has not deleted. */
export async function sparseAbsentPaths(git: Git, workspace: string): Promise<Set<string>> {
  const gitDir = join(workspace, ".git");
  const index = statAt(gitDir, "index");
  if (!statAt(gitDir, "info/sparse-checkout") || !index?.isFile()) return new Set();
  if (sparse.stamp === stampOf(index)) return sparse.paths;
  const entries = await gitFields(withIndex(git, join(gitDir, "index")), ["ls-files", "-t", "-z"]).catch(
    ignoreGitError,
  );
  const skipped = entries?.filter((entry) => entry.startsWith("S ")).map((entry) => entry.slice(2));
  sparse = { stamp: stampOf(index), paths: new Set(skipped) };
  return sparse.paths;
}
