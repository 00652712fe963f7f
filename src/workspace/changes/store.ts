// An agent's work, on the host. Git runs only in the snapshot's store, and trusts nothing that a sandbox sent.
import { renameSync } from "node:fs";
import { join } from "node:path";
import type { ChangedFile, Changes } from "../../api/changes.ts";
import { TangleError } from "../../base/errors.ts";
import { commitsBetween } from "../git/commits.ts";
import { diffTrees, listTree, MODE, PACK_OBJECTS, type PathChange, packRevisions, storePack } from "../git/objects.ts";
import { formatOf, initRepository, isObjectId, treeOf } from "../git/repository.ts";
import { asLines, type Git, GitError, gitFields, gitOutput, ignoreGitError, linesOf, runGit } from "../git/run.ts";
import { includedPaths, type Snapshot } from "../snapshot/snapshot-types.ts";
import { namePaths, within } from "../tree/paths.ts";
import { withTempFolder } from "../tree/remove.ts";
import { namesIn } from "../tree/walk.ts";
import { findLosses } from "./discarded.ts";

export type ChangeSet = Pick<
  Changes,
  "id" | "workId" | "base" | "result" | "applied" | "origin" | "included" | "untracked"
>;

export interface Capture {
  /** `head`, plus one commit if anything was left uncommitted. */
  result: string;
  /** The agent's last commit, or the base if it has none that descends from it. */
  head: string;
  /** What `result` has and the base has not. */
  pack: AsyncIterable<Uint8Array>;
}

type Range = Pick<ChangeSet, "base" | "result" | "applied">;

const MAX_PACK_BYTES = 4 * 1024 ** 3;
const MAX_UNPACKED_BYTES = 256 * 1024;
const MAX_UNPACKED_OBJECTS = 200;
export const FIND_RENAMES = ["--find-renames", "-l1000"];

function refuse(cause: string): never {
  throw new TangleError("UNSAFE_CHANGE", "The sandbox's changes were refused", {
    cause,
    nextStep: "Look at the workspace with `tangle exec`, and remove what is named.",
  });
}

/** Checks a sandbox's pack in quarantine, and keeps it in the store if `check` does not throw. */
export function receivePack<T>(
  { store, base }: Snapshot,
  pack: AsyncIterable<Uint8Array>,
  check: (git: Git) => Promise<T>,
): Promise<T> {
  return withTempFolder(store, async (gitDir) => {
    const git = { gitDir, env: { GIT_SHALLOW_FILE: join(store, "shallow") } };
    initRepository(gitDir, formatOf(base), { borrowed: join(store, "objects") });
    await storePack(git, pack, ["--strict", `--max-input-size=${MAX_PACK_BYTES}`]).catch((thrown: unknown) => {
      throw thrown instanceof GitError ? refuse(thrown.stderr) : thrown;
    });
    const checked = await check(git);
    await keep(store, gitDir);
    return checked;
  });
}

/** What is known of changes without comparing their files. */
export function outlineOf(snapshot: Snapshot, result: string, commits = 0): Omit<Changes, "id"> {
  const { base, origin, sourcePath, workdir, folderId } = snapshot;
  const included = includedPaths(snapshot);
  const place = { origin, included: included.length > 0 ? included : undefined, sourcePath, workdir, folderId };
  return { base, result, ...place, commits, files: [], additions: 0, deletions: 0 };
}

export type FileChanges = Pick<Changes, "files" | "additions" | "deletions" | "discarded" | "removedSubmodules">;

export async function compareFiles(
  snapshot: Snapshot,
  result: string,
  git: Git = { gitDir: snapshot.store },
): Promise<FileChanges> {
  const { base, start } = snapshot;
  const files = result === base ? [] : await changedFiles(git, base, result);
  const excluded = files.map(({ path }) => path).filter(within(snapshot.excluded));
  if (excluded.length > 0) refuse(`They touch paths that are never part of a diff: ${namePaths(excluded)}.`);
  const losses = start && files.length > 0 ? await findLosses(git, { head: start, base, result }, files) : {};
  const total = (column: "additions" | "deletions"): number =>
    files.reduce((sum, file) => sum + (file[column] ?? 0), 0);
  return { files, additions: total("additions"), deletions: total("deletions"), ...losses };
}

/** How many commits lead from the base to `head`, which is `result` or on the way to it. */
export async function countCommits(git: Git, base: string, { result, head }: Omit<Capture, "pack">): Promise<number> {
  const line = (await commitsBetween(git, base, result).catch(ignoreGitError)) ?? [];
  const last = line.at(-1);
  if (last?.id !== result) refuse("Its result is not a commit on the one that the sandbox began with.");
  if (head === base || head === result) return head === base ? 0 : line.length;
  if (!line.some(({ id }) => id === head))
    refuse("Its commits do not descend from the one that the sandbox began with.");
  return last.parents.join() === head ? line.length - 1 : (await commitsBetween(git, base, head)).length;
}

/** With `inOutline`, its files are left to be compared when somebody asks. */
export async function receiveChanges(
  snapshot: Snapshot,
  capture: Capture,
  inOutline = false,
  inspect?: (git: Git) => Promise<void>,
): Promise<Omit<Changes, "id">> {
  const { base } = snapshot;
  const { result, head, pack } = capture;
  if (![result, head].every((id) => isObjectId(id) && id.length === base.length)) refuse("It named no commit.");
  if (result === base) return outlineOf(snapshot, base);
  return receivePack(snapshot, pack, async (git) => {
    const checks = [
      countCommits(git, base, capture),
      inOutline ? undefined : compareFiles(snapshot, result, git),
    ] as const;
    // Neither may still be reading the quarantine when it is removed.
    await Promise.allSettled(checks);
    const commits = await checks[0];
    await inspect?.(git);
    return { ...outlineOf(snapshot, result, commits), ...(await checks[1]) };
  });
}

async function keep(store: string, quarantine: string): Promise<void> {
  // Git finds a pack by its index, so that moves last.
  const names = namesIn(quarantine, "objects/pack").sort(
    (a, b) => Number(a.endsWith(".idx")) - Number(b.endsWith(".idx")),
  );
  const pack = Bun.file(join(quarantine, "objects/pack", names.find((name) => name.endsWith(".pack")) ?? ""));
  // Git opens every pack each time it starts, so a pack for each of a batch's results would slow all later ones.
  const objectCount = Buffer.from(await pack.slice(8, 12).bytes()).readUInt32BE();
  const isSmall = pack.size <= MAX_UNPACKED_BYTES && objectCount <= MAX_UNPACKED_OBJECTS;
  if (isSmall) await runGit({ gitDir: store }, ["unpack-objects", "-q"], pack.stream());
  else for (const name of names) renameSync(join(quarantine, "objects/pack", name), join(store, "objects/pack", name));
}

function statusOf({ oldPath, before, after }: PathChange): ChangedFile["status"] {
  if (oldPath !== undefined) return "renamed";
  if (!before) return "added";
  return after ? "modified" : "deleted";
}

async function changedFiles(git: Git, base: string, result: string): Promise<ChangedFile[]> {
  const [changes, numstat] = await Promise.all([
    diffTrees(git, base, result, FIND_RENAMES),
    gitFields(git, ["diff-tree", "-r", "-z", "--numstat", ...FIND_RENAMES, base, result]),
  ]);
  let row = 0;
  return changes.map((change) => {
    const { path, oldPath } = change;
    const counts = (numstat[row] ?? "").split("\t", 2).map((count) => (count === "-" ? null : Number(count)));
    row += oldPath === undefined ? 1 : 3;
    const [additions = null, deletions = null] = counts;
    return { path, ...(oldPath !== undefined && { oldPath }), status: statusOf(change), additions, deletions };
  });
}

/** Git starts at the first read, and ends if the stream is cancelled. Bun has this method, but its types do not. */
const toStream = (chunks: AsyncIterable<Uint8Array>): ReadableStream<Uint8Array> =>
  (ReadableStream as unknown as { from: typeof toStream }).from(chunks);

/** The base commit and its files, without history, for a guest that has lost them. */
export function basePack({ store, base }: Snapshot): ReadableStream<Uint8Array> {
  const git = { gitDir: store };
  const objects = gitOutput(git, [
    "rev-list",
    "--objects",
    "--no-object-names",
    "--no-walk",
    "--missing=allow-any",
    base,
    "--",
  ]);
  return toStream(gitOutput(git, [...PACK_OBJECTS, "--stdout"], objects));
}

/** What a fresh workspace lacks to reach `commit`. */
export const packFor = ({ store, base }: Snapshot, commit: string): ReadableStream<Uint8Array> =>
  toStream(packRevisions({ gitDir: store }, [commit, `^${base}`]));

/** A tree that holds the commit's files under `prefix`. Git's own --src-prefix would miss the names in a rename. */
async function placeUnder(git: Git, prefix: string, commit: string): Promise<string> {
  let tree = commit;
  for (const name of prefix.split("/").filter(Boolean).reverse()) {
    tree = await runGit(git, ["mktree", "-z"], `${MODE.tree} tree ${await treeOf(git, tree)}\t${name}\0`);
  }
  return tree;
}

/** Its paths start at the top of the source's repository, which is where `git apply` looks for them. */
export function patchOf({ store, origin }: Snapshot, { base, result }: Range): ReadableStream<Uint8Array> {
  const flags = ["-r", "--patch", "--binary", "--no-ext-diff", "--no-textconv", ...FIND_RENAMES];
  const git = { gitDir: store };
  async function* patch(): AsyncGenerator<Uint8Array> {
    const trees = await Promise.all([base, result].map((commit) => placeUnder(git, origin?.prefix ?? "", commit)));
    yield* gitOutput(git, ["diff-tree", ...flags, ...trees]);
  }
  return toStream(patch());
}

/**
 * All that applying takes, for a client with no other objects: commits, trees, and each version of a touched file.
 * The base's `carried` files count as touched.
 */
export function packForApply({ store }: Snapshot, range: Range, carried: string[] = []): ReadableStream<Uint8Array> {
  const git = { gitDir: store };
  async function* pack(): AsyncGenerator<Uint8Array> {
    const objects = await objectsForApply(git, range, new Set(carried));
    yield* gitOutput(git, [...PACK_OBJECTS, "--stdout"], asLines([...objects]));
  }
  return toStream(pack());
}

async function objectsForApply(git: Git, { base, result, applied }: Range, carried: Set<string>): Promise<Set<string>> {
  const tips = applied ? [result, applied] : [result];
  const added = await runGit(git, ["rev-list", "--objects", "--no-object-names", ...tips, `^${base}`, "--"]);
  const objects = new Set([base, await treeOf(git, base), ...linesOf(added)]);
  for (const [path, { mode, id }] of await listTree(git, base))
    if (mode === MODE.tree || (carried.has(path) && mode !== MODE.submodule)) objects.add(id);
  const commits = (await commitsBetween(git, base, result)).map(({ id }) => id);
  for (const commit of new Set([...commits, ...tips])) {
    for (const { before, after } of await diffTrees(git, base, commit, ["-t"])) {
      for (const version of [before, after]) if (version && version.mode !== MODE.submodule) objects.add(version.id);
    }
  }
  return objects;
}
