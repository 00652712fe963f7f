// Merging one file.
import { copyFileSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isRegular, sameVersion, type Version } from "../git/objects.ts";
import { tryGit } from "../git/run.ts";
import type { Contents, FileVersion } from "./contents.ts";

const MAX_SPLICED_BYTES = 4 * 1024 * 1024;

/** Undefined where there is no such file. */
export type State = FileVersion | undefined;
export type Merged = State | "conflict";
type Sides = [ancestor: Version, ours: Version, theirs: Version];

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
  const id = await mergeLines(contents, [ancestor, ours, theirs], overlaps ? [overlaps] : []);
  return id ? { mode: ours.mode === ancestor.mode ? theirs.mode : ours.mode, id } : "conflict";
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

async function mergeLines(contents: Contents, versions: Sides, flags: string[]): Promise<string | undefined> {
  const [ancestor, ours, theirs] = versions;
  if (ours.id === theirs.id || ancestor.id === theirs.id) return ours.id;
  if (ancestor.id === ours.id) return theirs.id;
  await contents.extract(versions);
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

/** The bytes that an edit may have touched. Where lines repeat, that is all the places where it could have been made. */
function touchedSpan(before: Buffer, after: Buffer): { start: number; end: number } {
  const shorter = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shorter && before[head] === after[head]) head++;
  while (tail < shorter && before[before.length - 1 - tail] === after[after.length - 1 - tail]) tail++;
  const tailStart = before.length - tail;
  return { start: Math.min(head, shorter - tail), end: Math.max(tailStart, head + before.length - shorter) };
}

/**
 * Both edits, if all of one lies above all of the other with a whole line between them. This commonest merge is made
 * without git, since a file that is saved many times a second leaves no time to start it.
 */
export function spliceEdits(ancestor: Buffer, ours: Buffer, theirs: Buffer): Buffer | undefined {
  if ([ancestor, ours, theirs].some((text) => text.includes(0))) return undefined;
  const sides = [ours, theirs].map((text) => ({ text, ...touchedSpan(ancestor, text) }));
  const [upper, lower] = sides.sort((a, b) => a.start - b.start);
  if (!upper || !lower) return undefined;
  const between = ancestor.subarray(upper.end, lower.start);
  if (between.indexOf("\n") === between.lastIndexOf("\n")) return undefined;
  const upperEnd = upper.text.length - (ancestor.length - upper.end);
  return Buffer.concat([upper.text.subarray(0, upperEnd), lower.text.subarray(upper.end)]);
}
