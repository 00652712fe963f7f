import { type Git, linesOf, runGit } from "./run.ts";

/** Who commits in a workspace, unless the agent says otherwise. */
export const COMMITTER = { name: "Tangle agent", email: "agent@tangle.invalid" } as const;

export interface NewCommit {
  tree: string;
  parent?: string;
  message: string;
  /** Given, not read from the clock, so that the same work gets the same id. */
  timeMs: number;
}

export interface Commit {
  id: string;
  tree: string;
  parents: string[];
  timeMs: number;
}

const writeCommit = (git: Git, text: string): Promise<string> =>
  runGit(git, ["hash-object", "-t", "commit", "-w", "--stdin"], text);

export function makeCommit(git: Git, { tree, parent, message, timeMs }: NewCommit): Promise<string> {
  const who = `${COMMITTER.name} <${COMMITTER.email}> ${Math.max(0, Math.floor(timeMs / 1000))} +0000`;
  const parentLine = parent ? `parent ${parent}\n` : "";
  return writeCommit(git, `tree ${tree}\n${parentLine}author ${who}\ncommitter ${who}\n\n${message}\n`);
}

async function listCommits(git: Git, args: string[]): Promise<Commit[]> {
  const lines = linesOf(await runGit(git, ["rev-list", "--format=%H %T %ct %P", ...args, "--"]));
  return lines
    .filter((line) => !line.startsWith("commit "))
    .map((line) => {
      const [id = "", tree = "", seconds, ...parents] = line.trim().split(" ");
      return { id, tree, parents, timeMs: Number(seconds) * 1000 || 0 };
    });
}

export const readCommit = async (git: Git, id: string): Promise<Commit> =>
  (await listCommits(git, ["-1", id]))[0] as Commit;

/** The commits that lead from `base` to `tip`, parents first. None if `tip` does not descend from `base`. */
export const commitsBetween = (git: Git, base: string, tip: string): Promise<Commit[]> =>
  listCommits(git, ["--ancestry-path", "--topo-order", "--reverse", `${base}..${tip}`]);

/**
 * Copies commits from `base` to `onto` with other trees, keeping messages, authors and dates, and returns the last.
 * Parents from outside the list are dropped. A commit that comes out the same keeps its id.
 */
export async function replayCommits(
  git: Git,
  commits: readonly Commit[],
  { base, onto }: { base: string; onto: string },
  treeFor: (commit: Commit) => Promise<string>,
): Promise<string> {
  const copies = new Map([[base, onto]]);
  let tip = onto;
  for (const commit of commits) {
    const tree = await treeFor(commit);
    const parents = commit.parents.flatMap((parent) => copies.get(parent) ?? []);
    const unchanged = tree === commit.tree && parents.join() === commit.parents.join();
    tip = unchanged ? commit.id : await copyCommit(git, commit.id, tree, parents);
    copies.set(commit.id, tip);
  }
  return tip;
}

async function copyCommit(git: Git, id: string, tree: string, parents: string[]): Promise<string> {
  const text = `${await runGit(git, ["cat-file", "commit", id])}\n`;
  const messageAt = text.includes("\n\n") ? text.indexOf("\n\n") : text.length - 1;
  // A signature would no longer hold, so only these headers are kept.
  const kept = linesOf(text.slice(0, messageAt)).filter((line) => /^(author|committer|encoding) /.test(line));
  const headers = [`tree ${tree}`, ...parents.map((parent) => `parent ${parent}`), ...kept];
  return writeCommit(git, headers.join("\n") + text.slice(messageAt));
}
