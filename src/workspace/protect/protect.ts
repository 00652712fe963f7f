// The result as a check should see it: an agent that edits the tests has not made them pass.
import { join } from "node:path";
import { type ChangeSet, FIND_RENAMES } from "../changes/store.ts";
import { makeCommit, readCommit } from "../git/commits.ts";
import { diffTrees, type Edits, editTree, listTree, MODE, type PathChange, readTexts } from "../git/objects.ts";
import { type Git, runGit } from "../git/run.ts";
import { changedManifests } from "../snapshot/manifests.ts";
import type { Snapshot } from "../snapshot/snapshot-types.ts";
import { withTempFolder } from "../tree/remove.ts";
import { isRunnerConfig, isTestFile } from "../tree/test-files.ts";
import { findCheckPrograms } from "./check-programs.ts";
import { protectMatcher } from "./globs.ts";
import { restorerFor } from "./test-settings.ts";

export interface Protection {
  /** The check. */
  command?: string;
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
  snapshot: Snapshot,
  { base, result }: Pick<ChangeSet, "base" | "result">,
  protection: Protection,
): Promise<ProtectedResult> {
  const { store } = snapshot;
  return withTempFolder(store, async (temp) => {
    const git = { gitDir: store, env: { GIT_INDEX_FILE: join(temp, "index") }, signal: protection.signal };
    const edits = await findEdits(git, snapshot, result, protection);
    let commit = result;
    if (edits.size > 0) {
      const [tree, { timeMs }] = await Promise.all([editTree(git, result, edits), readCommit(git, result)]);
      commit = await makeCommit(git, { tree, parent: result, message: "Put protected files back", timeMs });
    }
    const manifestChanged = (await changedManifests(git, base, commit)).length > 0;
    return { commit, protectedChanged: [...edits.keys()].sort(), manifestChanged };
  });
}

async function findEdits(
  git: Git,
  snapshot: Snapshot,
  result: string,
  { command = "", protect, protectDefaults }: Protection,
): Promise<Edits> {
  const { base } = snapshot;
  const matchers = protect.map((glob) => protectMatcher(snapshot, glob));
  const files = new Map([...(await listTree(git, base))].filter(([, { mode }]) => mode !== MODE.tree));
  const hadTests = [...files.keys()].some(isTestFile);
  const programs = await findCheckPrograms(command, {
    has: (path) => files.has(path),
    read: async (path) => (await readTexts(git, [files.get(path)])).join(""),
  });
  const isDefault = ({ path, before }: PathChange): boolean =>
    programs.has(path) || (before ? isTestFile(path) || isRunnerConfig(path) : hadTests && isRunnerConfig(path));
  const isProtected = (change: PathChange): boolean =>
    matchers.some((matches) => matches(change.path)) || (protectDefaults && isDefault(change));

  const edits: Edits = new Map();
  for (const change of await diffTrees(git, base, result)) {
    const { path, before, after } = change;
    const restoreSettings = protectDefaults && restorerFor(path);
    if (isProtected(change)) edits.set(path, before);
    else if (restoreSettings) {
      const [original = "", edited = ""] = await readTexts(git, [before, after]);
      const restored = restoreSettings(original, edited, hadTests);
      if (restored === edited) continue;
      if (restored === original) edits.set(path, before);
      else edits.set(path, { mode: MODE.file, id: await runGit(git, ["hash-object", "-w", "--stdin"], restored) });
    }
  }
  if (edits.size === 0) return edits;
  for (const { path, oldPath } of await diffTrees(git, base, result, FIND_RENAMES)) {
    if (oldPath !== undefined && edits.has(oldPath)) edits.set(path, undefined);
  }
  return edits;
}
