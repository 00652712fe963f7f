// Stores files as git would, with the line endings and encodings that the project's attributes ask for.
import { join } from "node:path";
import { withTempFolder } from "../tree/remove.ts";
import { type Edits, editIndex, listIndex, type Version } from "./objects.ts";
import { withIndex } from "./repository.ts";
import { asFields, type Git, runGit } from "./run.ts";

/** Compares a file with its index entry by size and mtime alone, which an overlay or a copy keeps. */
export const PORTABLE_INDEX_CONFIG = ["[core]", "\tcheckStat = minimal", "\ttrustctime = false"];

const MAX_LOOSE_OBJECTS = 200;

/** Git streams big files into one pack, which is much quicker than a file for each. Before 2.37 it made a pack for each. */
async function treatingAllAsBig(git: Git): Promise<string[]> {
  const [version = "0"] = /\d+\.\d+/.exec(await runGit(git, ["version"])) ?? [];
  return Bun.semver.order(`${version}.0`, "2.37.0") >= 0 ? ["-c", "core.bigFileThreshold=1"] : [];
}

export async function addToIndex(git: Git, paths: readonly string[], settings: string[] = []): Promise<void> {
  await runGit(git, [...settings, "update-index", "--add", "--remove", "--replace", "-z", "--stdin"], asFields(paths));
}

/**
 * The version of each of `paths` that is in the working tree. `earlier` has what they were, since under `text=auto` a
 * file that was stored with CRLF keeps it. It may also have attribute files that the working tree lacks.
 */
export function storeFiles(
  git: Git,
  scratch: string,
  paths: readonly string[],
  earlier: Edits,
): Promise<Map<string, Version>> {
  if (paths.length === 0) return Promise.resolve(new Map());
  return withTempFolder(scratch, async (temp) => {
    const staging = withIndex(git, join(temp, "index"));
    const known = new Map([...earlier].filter(([, version]) => version));
    await editIndex(staging, known, known.values().next().value?.id ?? "");
    const areNew = paths.length - known.size > MAX_LOOSE_OBJECTS;
    // In any other order git would shift its whole index for each.
    await addToIndex(staging, paths.toSorted(), areNew ? await treatingAllAsBig(git) : []);
    return listIndex(staging);
  });
}
