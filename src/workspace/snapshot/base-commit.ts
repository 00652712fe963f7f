// The base: a commit of exactly the files that a sandbox begins with, against which its work is measured. It is HEAD where
// that has the same files. Otherwise it is a commit on HEAD that no branch names.
import { join } from "node:path";
import { filtersOf } from "../git/filters.ts";
import { ObjectStore } from "../git/object-store.ts";
import { diffTrees, type Edits, fileMode, listTree, MODE, sameVersion } from "../git/objects.ts";
import { type Git, gitFields, ignoreGitError } from "../git/run.ts";
import { storeFiles } from "../git/stage.ts";
import type { Source } from "../source/read.ts";
import { childOf, foldersOf, within } from "../tree/paths.ts";
import { statAt, type TreeEntry } from "../tree/walk.ts";
import type { Mirror } from "./mirror.ts";
import type { Snapshot } from "./snapshot-types.ts";

interface BaseRequest {
  source: Source;
  files: Mirror;
  /** It can read HEAD's objects and the earlier base's. */
  git: Git & { gitDir: string };
  head?: string;
  /** The folder that has the committed versions of secrets, and their paths. */
  ciphertexts: { workTree: string; paths: string[] };
  earlier?: Snapshot;
}

/** The paths to read, the others whose version may have changed, and what all of those had. */
interface Work {
  tree?: string;
  read: string[];
  others: string[];
  before: Edits;
}

/**
 * A test for the files that need not be read, as the user's index shows that they are HEAD's. Where git converts a file on
 * its way to the disk, the sizes differ.
 */
async function askIndex({ source, git, head = "" }: BaseRequest): Promise<(file: TreeEntry) => boolean> {
  const { repository, unusual, hasFilters, caller } = source;
  if (!repository?.staged) return () => false;
  const user = { ...repository.git, caller };
  const careful = ["core.checkStat=default", "core.trustctime=true"].flatMap((setting) => ["-c", setting]);
  const [touched, rows = [], filters] = await Promise.all([
    gitFields(user, [...careful, "diff-index", "-z", "--name-only", "--ignore-submodules", head, "--"]).catch(
      ignoreGitError,
    ),
    gitFields(git, ["ls-tree", "-r", "-z", "--long", head]).catch(ignoreGitError),
    filtersOf(user, hasFilters ? source.files.map(({ path }) => path) : []),
  ]);
  const doubtful = new Set([...(touched ?? []), ...unusual.map(({ path }) => path), ...filters.keys()]);
  const committed = new Map(rows.map((row) => [row.slice(row.indexOf("\t") + 1), row]));
  return ({ path, stats }) => {
    const row = touched && !doubtful.has(path) ? committed.get(path) : undefined;
    return row?.startsWith(fileMode(stats.mode)) === true && row.includes(` ${stats.size}\t`);
  };
}

async function wholeWork(objects: ObjectStore, request: BaseRequest): Promise<Work> {
  const { source, git, head } = request;
  if (!head) return { read: source.files.map(({ path }) => path), others: [], before: new Map() };
  const [inHead, isAsCommitted] = await Promise.all([listTree(git, head), askIndex(request)]);
  const read: string[] = [];
  for (const file of source.files) {
    if (isAsCommitted(file)) inHead.delete(file.path);
    else read.push(file.path);
  }
  const isAbsent = within(source.absent);
  const before: Edits = new Map([...inHead].filter(([path, { mode }]) => mode !== MODE.tree && !isAbsent(path)));
  const present = new Set(read);
  const others = [...before.keys()].filter((path) => !present.has(path));
  return { tree: (await objects.readCommit(head)).tree, read, others, before };
}

/** Undefined unless the earlier base can be built on. */
async function workSince(objects: ObjectStore, request: BaseRequest): Promise<Work | undefined> {
  const { source, files, git, head, earlier } = request;
  if (!earlier || !files.since || Boolean(head) !== Boolean(earlier.origin && !earlier.origin.prefix)) return undefined;
  const { tree } = await objects.readCommit(earlier.base);
  const isIncluded = within(source.included);
  const read = files.since.changed.filter((path) => !isIncluded(path));
  // What is not on the disk follows HEAD.
  const hasAbsent = source.absent.length + source.emptySubmodules.length > 0;
  const moved = head && hasAbsent && earlier.origin ? await diffTrees(git, earlier.origin.commit, head) : [];
  const isAbsent = within([...source.absent, ...source.emptySubmodules]);
  const others = [...files.since.removed, ...moved.map(({ path }) => path).filter(isAbsent)];
  // A delta lacks the attribute files that apply to it, so git is given them in its index.
  const attributes = ["", ...foldersOf(read)].map((folder) => childOf(folder, ".gitattributes"));
  const before: Edits = new Map();
  for (const path of [...read, ...others, ...attributes]) before.set(path, await objects.findFile(tree, path));
  return { tree, read, others, before };
}

export async function commitBase(request: BaseRequest): Promise<string> {
  const { source, files, git, head, ciphertexts } = request;
  await using objects = new ObjectStore(git, source.repository?.format ?? "sha1");
  const work = (await workSince(objects, request)) ?? (await wholeWork(objects, request));
  const { read, others, before } = work;
  await files.built;
  const [stored, locked] = await Promise.all([
    storeFiles({ ...git, workTree: join(files.layer, "workspace") }, git.gitDir, read, before),
    storeFiles({ ...git, workTree: ciphertexts.workTree }, git.gitDir, ciphertexts.paths, new Map()),
  ]);
  const parent = head ? await objects.readCommit(head) : undefined;
  const isAbsent = within([...source.absent, ...source.emptySubmodules]);
  const edits: Edits = new Map();
  for (const path of others) {
    const committed = parent && (await objects.findFile(parent.tree, path));
    const stays = isAbsent(path) || (committed?.mode === MODE.submodule && !statAt(source.root, path));
    edits.set(path, stays ? committed : undefined);
  }
  for (const path of read) {
    const version = stored.get(path);
    if (sameVersion(version, before.get(path))) edits.delete(path);
    else edits.set(path, version);
  }
  for (const [path, version] of locked) edits.set(path, version);
  const tree = await objects.edit(work.tree, edits);
  if (head && tree === parent?.tree) return head;
  const timeMs = source.files.reduce((latest, { stats }) => Math.max(latest, stats.mtimeMs), parent?.timeMs ?? 0);
  const message = head ? "Add the source's uncommitted work" : "Start the workspace";
  return objects.commit({ tree, parents: head ? [head] : [], message, timeMs });
}
