// The user's own `--protect` globs.
import { existsSync, realpathSync } from "node:fs";
import { listTree } from "../git/objects.ts";
import type { Snapshot } from "../snapshot/snapshot-types.ts";
import { globFrom, globMatcher } from "../tree/glob.ts";
import { ancestorsOf } from "../tree/paths.ts";

/** An absolute path within the source, by whatever links, stands for the same path in the workspace. */
export function protectMatcher({ sourcePath, workdir = "" }: Snapshot, glob: string): (path: string) => boolean {
  const folders = glob.startsWith("/") ? ancestorsOf(`${glob.slice(1)}/`).map((folder) => `/${folder}`) : [];
  const root = folders.find((folder) => existsSync(folder) && realpathSync(folder) === sourcePath);
  return globMatcher(root ? glob.slice(root.length).replace(/^\/*$/, ".") : globFrom(undefined, workdir, glob));
}

export async function unmatchedGlobs(snapshot: Snapshot, globs: readonly string[]): Promise<string[]> {
  if (globs.length === 0) return [];
  const paths = [...(await listTree({ gitDir: snapshot.store }, snapshot.base)).keys(), ...snapshot.excluded];
  return globs.filter((glob) => !paths.some(protectMatcher(snapshot, glob)));
}
