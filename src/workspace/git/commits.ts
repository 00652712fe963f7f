import { type Git, linesOf, runGit } from "./run.ts";

export interface Commit {
  id: string;
  tree: string;
  parents: string[];
  timeMs: number;
}

export const LEFTOVERS_TITLE = "Add the agent's uncommitted work";
export const USERS_WORK_TITLE = "Add uncommitted work that the agent built on";
export const CARRIED_TITLE = "Add the agent's earlier work";
export const SQUASH_TITLE = "Add the agent's work as one commit";

const writeCommit = (git: Git, text: string): Promise<string> =>
  runGit(git, ["hash-object", "-t", "commit", "-w", "--stdin"], text);

export async function listCommits(git: Git, args: string[]): Promise<Commit[]> {
  const lines = linesOf(await runGit(git, ["rev-list", "--format=%H %T %ct %P", ...args, "--"]));
  return lines
    .filter((line) => !line.startsWith("commit "))
    .map((line) => {
      const [id = "", tree = "", seconds, ...parents] = line.trim().split(" ");
      return { id, tree, parents, timeMs: Number(seconds) * 1000 || 0 };
    });
}

/** The commits that lead from `base` to `tip`, parents first. None if `tip` does not descend from `base`. */
export const commitsBetween = (git: Git, base: string, tip: string): Promise<Commit[]> =>
  listCommits(git, ["--ancestry-path", "--topo-order", "--reverse", `${base}..${tip}`]);

/**
 * Copies commits from `base` to `onto` with other trees, keeping messages, authors and dates, and returns the last.
 * A parent from outside the list becomes a `merged` header, so that no history has to travel with the copy. With `mayMerge`,
 * such headers become parents again. A commit that comes out the same keeps its id.
 * `copies` has those that were made earlier, and gets the new ones.
 */
export async function replayCommits(
  git: Git,
  commits: readonly Commit[],
  { base, onto, mayMerge }: { base: string; onto: string; mayMerge?(id: string): Promise<boolean> },
  treeFor: (commit: Commit) => Promise<string>,
  copies = new Map<string, string>(),
): Promise<string> {
  copies.set(base, onto);
  for (const commit of commits.filter(({ id }) => !copies.has(id))) {
    const tree = await treeFor(commit);
    const parents = commit.parents.flatMap((parent) => copies.get(parent) ?? []);
    const isSame = tree === commit.tree && parents.join() === commit.parents.join();
    if (isSame && !mayMerge) {
      copies.set(commit.id, commit.id);
      continue;
    }
    const { headers, message } = await readCommitText(git, commit.id);
    const noted = headers.flatMap((line) => /^merged ([\da-f]+)$/.exec(line)?.[1] ?? []);
    const merged = [...commit.parents.filter((parent) => !copies.has(parent)), ...noted];
    for (const id of merged) if (await mayMerge?.(id)) parents.push(id);
    // A signature would no longer hold, so only these headers are kept.
    const kept = headers.filter((line) => /^(author|committer|encoding) /.test(line));
    const lines = [
      `tree ${tree}`,
      ...parents.map((id) => `parent ${id}`),
      ...kept,
      ...(mayMerge ? [] : merged.map((id) => `merged ${id}`)),
    ];
    copies.set(
      commit.id,
      isSame && noted.length === 0 ? commit.id : await writeCommit(git, lines.join("\n") + message),
    );
  }
  return copies.get(commits.at(-1)?.id ?? base) as string;
}

/** `message` starts with the empty line. */
export async function readCommitText(git: Git, id: string): Promise<{ headers: string[]; message: string }> {
  const text = `${await runGit(git, ["cat-file", "commit", id])}\n`;
  const messageAt = text.includes("\n\n") ? text.indexOf("\n\n") : text.length - 1;
  return { headers: linesOf(text.slice(0, messageAt)), message: text.slice(messageAt) };
}
