// One file's three-way merge.
import { createWriteStream } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { isRegular, sameVersion, type Version } from "../../contract/git/objects.ts";
import type { Repository } from "../../contract/git/repository.ts";
import { gitOutput, runGit, tryGit } from "../../contract/git/run.ts";

/** Undefined where there is no such file. */
type State = Version | undefined;
export type Merged = State | "conflict";

export interface FileHistory {
  base: State;
  /** As in the result that was applied earlier; the same as `base` if none was. */
  applied: State;
  result: State;
}

/** What the user's file should become. */
export async function mergeFile(git: Repository, now: State, { base, applied, result }: FileHistory): Promise<Merged> {
  if (sameVersion(now, base) || sameVersion(now, applied)) return result;
  if (sameVersion(base, applied)) return mergeThreeWay(git, base, now, result);
  // If undoing the earlier result would change nothing, the user has undone it already.
  const undone = await mergeThreeWay(git, applied, now, base);
  const wasReverted = undone !== "conflict" && sameVersion(undone, now);
  return mergeThreeWay(git, wasReverted ? base : applied, now, result);
}

async function mergeThreeWay(git: Repository, ancestor: State, ours: State, theirs: State): Promise<Merged> {
  if (sameVersion(ours, theirs) || sameVersion(ancestor, theirs)) return ours;
  if (sameVersion(ancestor, ours)) return theirs;
  if (!isRegular(ancestor) || !isRegular(ours) || !isRegular(theirs)) return "conflict";
  const id = await mergeContent(git, ancestor.id, ours.id, theirs.id);
  return id ? { mode: ours.mode === ancestor.mode ? theirs.mode : ours.mode, id } : "conflict";
}

/** Undefined for overlapping edits, and for a binary file that both sides changed. */
async function mergeContent(
  git: Repository,
  ancestor: string,
  ours: string,
  theirs: string,
): Promise<string | undefined> {
  if (ours === theirs || ancestor === theirs) return ours;
  if (ancestor === ours) return theirs;
  const fileOf = (id: string): string => join(git.gitDir, `merge-${id}`);
  const sides = [ours, ancestor, theirs];
  for (const id of sides) await pipeline(gitOutput(git, ["cat-file", "blob", id]), createWriteStream(fileOf(id)));
  if ((await tryGit(git, ["merge-file", "--quiet", ...sides.map(fileOf)])) === undefined) return undefined;
  return runGit(git, ["hash-object", "-w", "--no-filters", fileOf(ours)]);
}
