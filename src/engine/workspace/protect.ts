// The result as a check should see it: an agent that edits the tests has not made them pass.
import { join } from "node:path";
import type { Changes } from "../../contract/changes.ts";
import { makeCommit, readCommit } from "../../contract/git/commits.ts";
import {
  diffTrees,
  type Edits,
  editTree,
  isRegular,
  listTree,
  MODE,
  type PathChange,
  type Version,
} from "../../contract/git/objects.ts";
import { type Git, gitBytes, runGit } from "../../contract/git/run.ts";
import { globMatcher } from "../../contract/tree/glob.ts";
import { decodeName } from "../../contract/tree/paths.ts";
import { withTempFolder } from "../../contract/tree/remove.ts";
import { FIND_RENAMES } from "./changes.ts";
import { isManifest } from "./manifests.ts";
import type { Snapshot } from "./snapshot-types.ts";
import { isRunnerConfig, isTestFile } from "./test-files.ts";
import { restorerFor } from "./test-settings.ts";

export interface Protection {
  protect: readonly string[];
  protectDefaults: boolean;
  signal?: AbortSignal;
}

export interface ProtectedResult {
  /** The result, or one commit on it that puts the protected things back. */
  commit: string;
  protectedChanged: string[];
  /** Between the base and `commit`. */
  manifestChanged: boolean;
}

export function protectedResult(
  { store }: Snapshot,
  { base, result }: Pick<Changes, "base" | "result">,
  protection: Protection,
): Promise<ProtectedResult> {
  return withTempFolder(store, async (temp) => {
    const git = { gitDir: store, env: { GIT_INDEX_FILE: join(temp, "index") }, signal: protection.signal };
    const edits = await findEdits(git, base, result, protection);
    let commit = result;
    if (edits.size > 0) {
      const [tree, { timeMs }] = await Promise.all([editTree(git, result, edits), readCommit(git, result)]);
      commit = await makeCommit(git, { tree, parent: result, message: "Put protected files back", timeMs });
    }
    const manifestChanged = (await diffTrees(git, base, commit)).some(({ path }) => isManifest(path));
    return { commit, protectedChanged: [...edits.keys()].sort(), manifestChanged };
  });
}

async function findEdits(
  git: Git,
  base: string,
  result: string,
  { protect, protectDefaults }: Protection,
): Promise<Edits> {
  const matchers = protect.map(globMatcher);
  const hadTests =
    protectDefaults &&
    [...(await listTree(git, base))].some(([path, { mode }]) => mode !== MODE.tree && isTestFile(path));
  const isProtected = ({ path, before }: PathChange): boolean =>
    matchers.some((matches) => matches(path)) ||
    (protectDefaults && (before ? isTestFile(path) || isRunnerConfig(path) : hadTests && isRunnerConfig(path)));

  const edits: Edits = new Map();
  for (const change of await diffTrees(git, base, result)) {
    if (isProtected(change)) edits.set(change.path, change.before);
    else if (protectDefaults) await restoreSettings(git, change, hadTests, edits);
  }
  if (edits.size === 0) return edits;
  for (const { path, oldPath } of await diffTrees(git, base, result, FIND_RENAMES)) {
    if (oldPath !== undefined && edits.has(oldPath)) edits.set(path, undefined);
  }
  return edits;
}

async function restoreSettings(
  git: Git,
  { path, before, after }: PathChange,
  hadTests: boolean,
  edits: Edits,
): Promise<void> {
  const restore = restorerFor(path);
  if (!restore) return;
  const read = async (version?: Version): Promise<string> =>
    isRegular(version) ? decodeName(await gitBytes(git, ["cat-file", "blob", version.id])) : "";
  const [original, edited] = await Promise.all([read(before), read(after)]);
  const restored = restore(original, edited, hadTests);
  if (restored === edited) return;
  if (restored === original) edits.set(path, before);
  else edits.set(path, { mode: MODE.file, id: await runGit(git, ["hash-object", "-w", "--stdin"], restored) });
}
