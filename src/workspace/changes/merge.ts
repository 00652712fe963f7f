// Three-way merging of results in the snapshot's store, file by file.
import { createWriteStream } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { ObjectStore } from "../git/object-store.ts";
import { diffTrees, type Edits, isRegular, type PathChange, sameVersion, type Version } from "../git/objects.ts";
import { formatOf } from "../git/repository.ts";
import { type Git, gitFields, gitOutput, ignoreGitError, runGit, tryGit } from "../git/run.ts";
import type { Snapshot } from "../snapshot/snapshot-types.ts";
import { withTempFolder } from "../tree/remove.ts";

/** Labels of our own tell a marker that was left in from one that a project has on purpose. */
const LABELS = ["tangle/merged", "tangle/base", "tangle/yours"];
export const USER_AND_AGENT = ["tangle/user", "tangle/base", "tangle/agent"];
const MARKER = "^(<{7} tangle/(merged|user)|>{7} tangle/(yours|agent))";

async function mergeFile(
  git: Git,
  temp: string,
  ours: Version | undefined,
  { before, after }: PathChange,
  sides: string[],
): Promise<{ version?: Version; clean: boolean }> {
  if (sameVersion(ours, before) || sameVersion(ours, after)) return { version: after, clean: true };
  if (!isRegular(ours) || !isRegular(after)) return { version: after, clean: false };
  const files = ["ours", "ancestor", "theirs"].map((name) => join(temp, name));
  for (const [index, side] of [ours, before, after].entries()) {
    const content = isRegular(side) ? gitOutput(git, ["cat-file", "blob", side.id]) : [];
    await pipeline(content, createWriteStream(files[index] as string));
  }
  const labels = sides.flatMap((label) => ["-L", label]);
  const clean = (await tryGit(git, ["merge-file", "--quiet", ...labels, ...files])) !== undefined;
  const id = await runGit(git, ["hash-object", "-w", "--no-filters", files[0] as string]);
  // Git leaves a binary file as it was.
  if (!clean && id === ours.id) return { version: after, clean };
  return { version: { id, mode: ours.mode === before?.mode ? after.mode : ours.mode }, clean };
}

export async function markedFiles(git: Git, tree: string): Promise<string[]> {
  const marked = await gitFields(git, ["grep", "-lzE", MARKER, tree, "--"]).catch(ignoreGitError);
  return marked?.map((name) => name.slice(tree.length + 1)) ?? [];
}

/** A commit on top of `ours`. Markers that an earlier merge left in `theirs` count as conflicts again. */
export function mergeCommits(
  { store }: Pick<Snapshot, "store">,
  { ours, ancestor, theirs }: Record<"ours" | "ancestor" | "theirs", string>,
  message: string,
  labels: string[] = LABELS,
): Promise<{ commit: string; conflicts: string[] }> {
  return withTempFolder(store, async (temp) => {
    const git = { gitDir: store };
    await using objects = new ObjectStore(git, formatOf(ours));
    const [start, changes] = await Promise.all([objects.readCommit(ours), diffTrees(git, ancestor, theirs)]);
    const edits: Edits = new Map();
    const conflicts = new Set<string>();
    for (const change of changes) {
      const mine = await objects.findFile(start.tree, change.path);
      const { version, clean } = await mergeFile(git, temp, mine, change, labels);
      if (!sameVersion(version, mine)) edits.set(change.path, version);
      if (!clean) conflicts.add(change.path);
    }
    if (edits.size === 0) return { commit: ours, conflicts: [...conflicts] };
    const [tree, editsAlone] = [await objects.edit(start.tree, edits), await objects.edit(undefined, edits)];
    const [made, marked] = await Promise.all([diffTrees(git, ours, tree), markedFiles(git, editsAlone)]);
    // A file and a folder of one name displace each other.
    for (const path of [...made.map((one) => one.path).filter((path) => !edits.has(path)), ...marked])
      conflicts.add(path);
    const commit = objects.commit({ tree, parents: [ours], message, timeMs: Date.now() });
    return { commit, conflicts: [...conflicts].sort() };
  });
}
