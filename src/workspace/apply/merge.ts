// Merging one file.
import { copyFileSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isRegular, sameVersion, type Version } from "../git/objects.ts";
import { tryGit } from "../git/run.ts";
import type { Contents, FileVersion } from "./contents.ts";
import { spliceEdits } from "./splice.ts";

const MAX_SPLICED_BYTES = 4 * 1024 * 1024;

/** Undefined where there is no such file. */
export type State = FileVersion | undefined;
export type Merged = State | "conflict";

/** True if merging these takes a look at their lines. */
export const needsLines = (ancestor: State, ours: State, theirs: State): boolean =>
  !sameVersion(ours, theirs) && !sameVersion(ancestor, theirs) && !sameVersion(ancestor, ours);

/** Edits that overlap are a conflict, and so is a link or a binary file that both sides changed. */
export async function merge(
  contents: Contents,
  ancestor: State,
  ours: State,
  theirs: State,
  overlaps?: "--ours" | "--union",
): Promise<Merged> {
  if (!needsLines(ancestor, ours, theirs)) return sameVersion(ancestor, ours) ? theirs : ours;
  if (!isRegular(ancestor) || !isRegular(ours) || !isRegular(theirs)) return "conflict";
  const id = await mergeLines(contents, ancestor, ours, theirs, overlaps ? [overlaps] : []);
  return id ? { mode: ours.mode === ancestor.mode ? theirs.mode : ours.mode, id } : "conflict";
}

/** Takes from `theirs` only what can be had without touching what `ours` changed. */
export async function mergeFavouringOurs(
  contents: Contents,
  ancestor: State,
  ours: State,
  theirs: State,
): Promise<State> {
  const merged = await merge(contents, ancestor, ours, theirs, "--ours");
  return merged === "conflict" ? ours : merged;
}

/** Two saves by the user, neither of which saw the other. Text keeps the lines of both; otherwise the later stands. */
export async function mergeSaves(contents: Contents, ancestor: State, earlier: State, later: State): Promise<State> {
  let start = ancestor;
  if (!start && earlier && later) {
    const empty = join(contents.scratch, "empty");
    writeFileSync(empty, "");
    start = { mode: earlier.mode, id: contents.take(empty) };
  }
  const merged = await merge(contents, start, earlier, later, "--union");
  return merged === "conflict" ? later : merged;
}

async function mergeLines(
  contents: Contents,
  ancestor: Version,
  ours: Version,
  theirs: Version,
  flags: string[],
): Promise<string | undefined> {
  if (ours.id === theirs.id || ancestor.id === theirs.id) return ours.id;
  if (ancestor.id === ours.id) return theirs.id;
  await contents.extract([ancestor, ours, theirs]);
  const result = join(contents.scratch, "merged");
  const [start, mine, other] = [contents.fileOf(ancestor), contents.fileOf(ours), contents.fileOf(theirs)];
  const isSmall = [start, mine, other].every((file) => statSync(file).size <= MAX_SPLICED_BYTES);
  const spliced = isSmall && spliceEdits(readFileSync(start), readFileSync(mine), readFileSync(other));
  if (spliced) {
    writeFileSync(result, spliced);
    return contents.take(result);
  }
  copyFileSync(mine, result);
  const sides = [result, start, other];
  const isClean = (await tryGit(contents.git, ["merge-file", "--quiet", ...flags, ...sides])) !== undefined;
  return isClean ? contents.take(result) : undefined;
}
