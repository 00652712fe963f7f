// Commits in the agent's repository that a capture does not hold.
import { join } from "node:path";
import type { StrayCommits } from "../../channel/capture.ts";
import { MAX_LEFT_OUT } from "../../channel/protocol.ts";
import { isObjectId, withEnv } from "../../workspace/git/repository.ts";
import { asLines, type Git, linesOf, tryGit } from "../../workspace/git/run.ts";
import { idsUnder, listRefs, readLines, readRef } from "./agent-repository.ts";
import { SAVED_REFS, type Worktree, worktreeTips } from "./worktrees.ts";

type Tip = Omit<StrayCommits, "related">;

/** What was fetched, git's own bookkeeping, and what is reported in another way. */
const NOT_WORK = /^refs\/(remotes|prefetch|original|bisect|rewritten|replace|tangle|stash)(\/|$)/;

/** The last commit of each stretch of work on a detached HEAD that a checkout then left behind, newest first. */
function leftBehind(gitDir: string, log: string): string[] {
  const tips: string[] = [];
  let arrivedAt: string | undefined;
  for (const line of readLines(join(gitDir, log))) {
    const from = /\tcheckout: moving from (\S+) to /.exec(line)?.[1];
    if (!from) continue;
    const [before, after] = line.split(" ");
    // Git names a detached HEAD by its id. One that is still where it arrived was only looked at.
    if (isObjectId(from) && before !== arrivedAt && before !== after) tips.unshift(from);
    arrivedAt = after;
  }
  return tips;
}

/** Branches come first, as the best name for a commit that has several. */
function listTips(gitDir: string, refs: Map<string, string>, worktrees: Worktree[]): Tip[] {
  const under = (prefix: string, kind: Tip["kind"]): Tip[] =>
    [...refs].flatMap(([name, id]) => (name.startsWith(prefix) ? { kind, name: name.slice(prefix.length), id } : []));
  const others = [...refs].filter(([name]) => !NOT_WORK.test(name) && !/^refs\/(heads|tags)\//.test(name));
  const logs = ["logs/HEAD", ...worktrees.map(({ folder }) => `${folder}/logs/HEAD`)];
  return [
    ...under("refs/heads/", "branch"),
    ...worktreeTips(gitDir, worktrees),
    ...under(SAVED_REFS, "worktree"),
    ...under("refs/tags/", "tag"),
    ...others.map(([name, id]): Tip => ({ kind: "ref", name, id })),
    ...logs.flatMap((log) => leftBehind(gitDir, log)).map((id): Tip => ({ kind: "detached", name: id, id })),
  ];
}

/** Each tip with its commit and tree, unless it names no commit that is there. */
async function resolveTips(git: Git, tips: Tip[]): Promise<(Tip & { tree: string })[]> {
  const questions = tips.flatMap(({ id }) => [`${id}^{commit}`, `${id}^{tree}`]);
  const answers = linesOf((await tryGit(git, ["cat-file", "--batch-check=%(objectname)"], asLines(questions))) ?? "");
  return tips.flatMap((tip, index) => {
    const [id, tree = ""] = answers.slice(index * 2, index * 2 + 2);
    return id && !id.endsWith("missing") ? { ...tip, id, tree } : [];
  });
}

/** Leaves out those whose files are exactly the captured ones, or whose every patch is among the captured commits. */
export async function findStrayCommits(
  git: Git,
  gitDir: string,
  worktrees: Worktree[],
  { given, tree }: { given: string[]; tree: string },
): Promise<StrayCommits[]> {
  const head = readRef(gitDir, "HEAD") ?? (given[0] as string);
  const held = [...given, head];
  // An unfinished rebase is reported as that, since its branch cannot be merged meanwhile.
  const beingRebased = readRef(gitDir, "rebase-merge/orig-head") ?? readRef(gitDir, "rebase-apply/orig-head");
  const refs = await listRefs(gitDir);
  const candidates = listTips(gitDir, refs, worktrees).filter(({ id }) => !held.includes(id) && id !== beingRebased);
  if (candidates.length === 0) return [];

  // Our own repository's history ends at the base, but a branch may start before it.
  const history = withEnv(git, { GIT_SHALLOW_FILE: join(gitDir, "shallow") });
  async function listCommits(flags: string[], wanted: string[], known: string[]): Promise<string[] | undefined> {
    const args = ["rev-list", "--ignore-missing", ...flags, "--stdin"];
    const revisions = asLines([...wanted, ...known.map((id) => `^${id}`)]);
    const output = (await tryGit(history, args, revisions)) ?? (await tryGit(git, args, revisions));
    return output === undefined ? undefined : linesOf(output);
  }

  const tips = (await resolveTips(git, candidates)).filter((tip) => tip.tree !== tree);
  const ids = tips.map(({ id }) => id);
  // One walk rules out most of them, however many tags there are.
  const unreached = new Set((await listCommits([], ids, held)) ?? ids);
  const fetched = idsUnder(refs, "refs/remotes/");
  const stray: StrayCommits[] = [];
  for (const { kind, name, id } of tips.filter((tip) => unreached.has(tip.id))) {
    const known = kind === "branch" ? given : [...given, ...fetched, ...stray.map((named) => named.id)];
    const unpicked = await listCommits(["-1", "--right-only", "--cherry-pick"], [`${head}...${id}`], known);
    if (unpicked?.length === 0) continue;
    const related = (await tryGit(history, ["merge-base", head, id])) !== undefined;
    if (stray.push({ kind, name, id, related }) === MAX_LEFT_OUT) break;
  }
  return stray;
}
