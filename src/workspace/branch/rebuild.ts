// Makes the agent's commits again on the user's own commit, where they can go on a branch.
import type { ApplyRequest } from "../apply/unpack-changes.ts";
import {
  CARRIED_TITLE,
  type Commit,
  commitsBetween,
  readCommitText,
  replayCommits,
  SQUASH_TITLE,
  USERS_WORK_TITLE,
} from "../git/commits.ts";
import { commitEdits, ObjectStore } from "../git/object-store.ts";
import { diffTrees, type Edits, isRegular, listTree, MODE, sameVersion, type Version } from "../git/objects.ts";
import { type FoundRepository, isAncestor, type Repository, resolveCommit } from "../git/repository.ts";
import type { Git } from "../git/run.ts";
import { findSecrets } from "../source/secrets.ts";
import { ancestorsOf, isUnsafePath, namePaths, within } from "../tree/paths.ts";
import { walkTree } from "../tree/walk.ts";
import { createCleaner, shellEnv } from "./clean-filters.ts";
import { refusePlainText } from "./plain-text.ts";

export interface Rebuilt {
  commit: string;
  /** Commits of the user's that the agent merged in. */
  merged: string[];
  /** It begins with a commit of the conversation's earlier work. */
  hasCarried: boolean;
  notes: string[];
  /** Set when it lacks some of the changes. */
  partial?: true;
}

type Tree = Map<string, Version>;
export type Origin = NonNullable<ApplyRequest["changes"]["origin"]>;

/** What the commits change, as paths of the whole repository. */
interface Work {
  /** For each commit, all that differs from the base. */
  editsOf: Map<string, Edits>;
  /** The base's version of each file that is touched. */
  before: Edits;
  inSubmodules: Set<string>;
}

const isInSubmodule = (tree: Tree, path: string): boolean =>
  ancestorsOf(path).some((folder) => tree.get(folder)?.mode === MODE.submodule);

async function readWork(git: Git, base: string, commits: Commit[], prefix: string, committed: Tree): Promise<Work> {
  const work: Work = { editsOf: new Map(), before: new Map(), inSubmodules: new Set() };
  for (const { id } of commits) {
    const edits: Edits = new Map();
    for (const change of await diffTrees(git, base, id)) {
      const path = prefix + change.path;
      if (isInSubmodule(committed, path)) work.inSubmodules.add(path);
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
 * agent did not touch it, here or in `carried`. A commit that comes out the same keeps its id.
 */
export async function rebuild(
  git: Repository,
  repository: FoundRepository,
  origin: Origin,
  { base, result, included = [] }: ApplyRequest["changes"],
  carried: string[],
): Promise<Rebuilt> {
  const [commits, committed] = await Promise.all([commitsBetween(git, base, result), listTree(git, origin.commit)]);
  const { editsOf, before, inSubmodules } = await readWork(git, base, commits, origin.prefix, committed);
  const committedFile = (path: string): Version | undefined =>
    committed.get(path)?.mode === MODE.tree ? undefined : committed.get(path);
  const differences = (edits: Edits): Edits =>
    new Map([...edits].filter(([path, version]) => !sameVersion(committedFile(path), version)));

  const inBase = new Map([...(await listTree(git, base))].map(([path, version]) => [origin.prefix + path, version]));
  const carriedPaths = carried.map((path) => origin.prefix + path);
  for (const path of carriedPaths) {
    if (!isInSubmodule(committed, path) && inBase.get(path)?.mode !== MODE.tree) before.set(path, inBase.get(path));
  }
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
  const { timeMs } = await objects.readCommit(base);
  const isCarried = within(carriedPaths);
  const earlier = new Map([...uncommitted].filter(([path]) => isCarried(path)));
  for (const path of earlier.keys()) uncommitted.delete(path);
  const withEarlier = await commitEdits(git, origin.commit, earlier, { message: CARRIED_TITLE, timeMs });
  const onto = await commitEdits(git, withEarlier, uncommitted, { message: USERS_WORK_TITLE, timeMs });
  if (uncommitted.size > 0) {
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
      (await resolveCommit(repository.git, id)) === id && !(await isAncestor(repository.git, id, origin.commit));
    if (isNew) merged.push(id);
    return isNew;
  }
  const wanted = isEmpty && last.parents.join() === previous.id ? commits.slice(0, -1) : commits;
  const commit = await replayCommits(git, wanted, { base, onto, mayMerge }, treeFor);
  return { commit, merged, hasCarried: earlier.size > 0, notes, partial: inSubmodules.size > 0 || undefined };
}
