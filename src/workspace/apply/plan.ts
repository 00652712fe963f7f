// What each of the user's files should become. Versions here are as git would store them, line endings converted.

import { copyFileSync, mkdirSync, mkdtempSync } from "node:fs";
import { join } from "node:path";
import type { ChangeSet } from "../changes/store.ts";
import {
  diffTrees,
  type Edits,
  editIndex,
  isRegular,
  listIndex,
  MODE,
  sameVersion,
  type Version,
} from "../git/objects.ts";
import { type Repository, withIndex } from "../git/repository.ts";
import { addToIndex } from "../git/stage.ts";
import { childOf, foldersOf, onDisk } from "../tree/paths.ts";
import { statAt } from "../tree/walk.ts";
import type { Contents } from "./contents.ts";
import { type Merged, merge, needsLines, type State } from "./merge.ts";
import type { TargetFiles } from "./target-files.ts";

export interface FileHistory {
  base: State;
  /** As in the result that was applied earlier; the same as `base` if none was. */
  applied: State;
  result: State;
}

export type Histories = Map<string, FileHistory>;

export interface Plan {
  edits: Edits;
  conflicts: string[];
  /** Files in which the user took back some of an earlier result, and which therefore lack some of this one. */
  rejected: string[];
}

export async function readHistories(git: Repository, { base, result, applied }: ChangeSet): Promise<Histories> {
  // A submodule's entry is only a commit's id: there is no file to write for it.
  const file = (version?: Version): State => (version?.mode === MODE.submodule ? undefined : version);
  const histories: Histories = new Map();
  for (const { path, before, after } of await diffTrees(git, base, result)) {
    histories.set(path, { base: file(before), applied: file(before), result: file(after) });
  }
  for (const { path, before, after } of applied ? await diffTrees(git, base, applied) : []) {
    histories.set(path, { base: file(before), result: file(before), ...histories.get(path), applied: file(after) });
  }
  return histories;
}

/** Git converts copies of the files that the user edited, because the files themselves may be saved again meanwhile. */
async function asStored(contents: Contents, target: TargetFiles, histories: Histories): Promise<Map<string, State>> {
  const { root, readings } = target;
  const current = new Map([...readings].map(([path, { version }]) => [path, version]));
  const edited = [...current].flatMap(([path, version]) => {
    const isKnown = Object.values(histories.get(path) ?? {}).some((known) => known?.id === version?.id);
    return isRegular(version) && !isKnown ? { path, version } : [];
  });
  if (!edited[0]) return current;

  const paths = edited.map(({ path }) => path);
  const workTree = mkdtempSync(join(contents.scratch, "edited-"));
  for (const folder of ["", ...foldersOf(paths)]) {
    const attributes = childOf(folder, ".gitattributes");
    mkdirSync(onDisk(workTree, folder), { recursive: true });
    if (statAt(root, attributes)?.isFile()) copyFileSync(onDisk(root, attributes), onDisk(workTree, attributes));
  }
  await contents.extract(edited.map(({ version }) => version));
  for (const { path, version } of edited) copyFileSync(contents.fileOf(version), onDisk(workTree, path));
  const git = withIndex({ ...contents.git, workTree }, `${workTree}.index`);
  // Under `text=auto`, git leaves CRLF alone in a file that the index has with CRLF.
  await editIndex(git, new Map(paths.map((path) => [path, histories.get(path)?.base])), edited[0].version.id);
  await addToIndex(git, paths);
  const stored = await listIndex(git);
  for (const { path, version } of edited)
    current.set(path, { mode: version.mode, id: (stored.get(path) as Version).id });
  return current;
}

/** Whether the file still has some of the earlier result: it does if taking that change out alters it. */
async function holdsEarlier(contents: Contents, now: State, { base, applied }: FileHistory): Promise<boolean> {
  const without = await merge(contents, applied, now, base);
  return without === "conflict" || !sameVersion(without, now);
}

/** Merges what is new since the earlier result, around whatever the user took back of that. */
async function mergeLater(
  contents: Contents,
  now: State,
  { base, applied, result }: FileHistory,
): Promise<{ merged: Merged; whole: Merged }> {
  /** Takes from `theirs` only what can be had without touching what the user changed. */
  async function aroundUser(ancestor: State, theirs: State): Promise<State> {
    const merged = await merge(contents, ancestor, now, theirs, "--ours");
    return merged === "conflict" ? now : merged;
  }
  const restored = await aroundUser(base, applied);
  const whole = await merge(contents, applied, restored, result);
  if (whole === "conflict" || sameVersion(restored, now)) return { merged: whole, whole };
  return { merged: await aroundUser(applied, result), whole };
}

export async function planApply(
  contents: Contents,
  target: TargetFiles,
  histories: Histories,
  withRejected: boolean,
): Promise<Plan> {
  const current = await asStored(contents, target, histories);
  const toMerge = [...histories].filter(([path, { base, result }]) => needsLines(base, current.get(path), result));
  await contents.extract(toMerge.flatMap(([path, history]) => [current.get(path), ...Object.values(history)]));

  // Somebody who took back all of the earlier result, and applies again, wants all of this one.
  let keptSome = false;
  for (const [path, history] of histories) keptSome ||= await holdsEarlier(contents, current.get(path), history);

  const plan: Plan = { edits: new Map(), conflicts: [], rejected: [] };
  for (const [path, history] of histories) {
    const now = current.get(path);
    const later = keptSome ? await mergeLater(contents, now, history) : undefined;
    const whole = later ? later.whole : await merge(contents, history.base, now, history.result);
    const merged = later && !withRejected ? later.merged : whole;
    if (merged === "conflict" || whole === "conflict") plan.conflicts.push(path);
    else {
      if (!sameVersion(merged, now)) plan.edits.set(path, merged);
      if (!sameVersion(merged, whole)) plan.rejected.push(path);
    }
  }
  return plan;
}
