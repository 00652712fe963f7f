// All the work that is in the agent's repository and not in a capture.

import { join, resolve } from "node:path";
import type { LeftOut } from "../../channel/capture.ts";
import { type Layout, MAX_LEFT_OUT, type RequestOf } from "../../channel/protocol.ts";
import type { Edits, PathChange } from "../../workspace/git/objects.ts";
import { stoppedCommand } from "../../workspace/git/operation.ts";
import { formatOf, withIndex, writeGitFile } from "../../workspace/git/repository.ts";
import { asLines, gitFields, tryGit } from "../../workspace/git/run.ts";
import { TOOL_OUTPUT_PATTERNS } from "../../workspace/git/tool-output.ts";
import { within } from "../../workspace/tree/paths.ts";
import { withTempFolder } from "../../workspace/tree/remove.ts";
import { changedSince } from "../../workspace/tree/stamp.ts";
import { namesIn } from "../../workspace/tree/walk.ts";
import { idsUnder, listRefs, readLines, readRef, withoutConfig } from "./agent-repository.ts";
import { findFilesInGitFolder, findHiddenFiles, hasOutputName, hasToolName } from "./hidden-files.ts";
import type { WorkspaceReader } from "./reader.ts";
import { findStrayCommits } from "./stray-commits.ts";
import type { Survey } from "./survey.ts";
import { saveWorktrees } from "./worktrees.ts";

const countStashes = (gitDir: string): number =>
  readRef(gitDir, "refs/stash") ? Math.max(1, readLines(join(gitDir, "logs/refs/stash")).filter(Boolean).length) : 0;

/** Those of `staged` whose content is only in the index, as the file in the captured `tree` has changed since. */
async function stagedOnly(
  { objects, tree: baseTree }: WorkspaceReader,
  { staged, tree, edits }: Captured,
): Promise<string[]> {
  const moved = new Set([...edits.values()].map((version) => version?.id));
  // `git add -N` stages an empty file.
  const emptyId = new Bun.CryptoHasher(formatOf(tree)).update("blob 0\0").digest("hex");
  const paths: string[] = [];
  for (const { path, after } of staged) {
    if (after?.id === emptyId || moved.has(after?.id) || hasToolName(path)) continue;
    const [now, given] = [await objects.find(tree, path), await objects.find(baseTree, path)];
    if (after?.id !== now?.id && after?.id !== given?.id) paths.push(path);
  }
  return paths;
}

interface NestedRepository {
  path: string;
  /** Its files are in the changes, so only its other branches and stashes can be missed. */
  captured?: boolean;
  /** For a submodule, the commit that the source names. */
  recorded?: string;
}

/** Whether a repository inside the workspace holds anything that cloning it again would not bring back. */
async function holdsOwnWork(nested: NestedRepository, { request, scratch }: WorkspaceReader): Promise<boolean> {
  const { workspace } = request;
  const { path, captured, recorded } = nested;
  const workTree = join(workspace, path);
  // A submodule's `.git` is a file that says where its repository is.
  const gitDir = resolve(workTree, readLines(join(workTree, ".git"))[0]?.replace(/^gitdir: /, "") ?? ".git");
  const head = readRef(gitDir, "HEAD");
  if (!head) return !captured && namesIn(workspace, path).some((name) => name !== ".git");
  const refs = await listRefs(gitDir);
  const own = [head, ...idsUnder(refs, "refs/heads/"), ...idsUnder(refs, "refs/stash")];
  const remotes = idsUnder(refs, "refs/remotes/");
  // A clone of one tag has no remote branch, and only its list of shallow commits tells what it was given.
  const given = [...remotes, ...readLines(join(gitDir, "shallow")), recorded, captured && head].filter(Boolean);
  const known = remotes.length > 0 ? [...given, ...idsUnder(refs, "refs/tags/")] : given;

  return withTempFolder(scratch, async (temp) => {
    const git = { ...withoutConfig(temp, gitDir, head), workTree };
    const revisions = asLines([...own, ...known.map((id) => `^${id}`)]);
    if ((await tryGit(git, ["rev-list", "-1", "--ignore-missing", "--stdin"], revisions)) !== "") return true;
    if (captured) return false;
    writeGitFile(temp, "info/exclude", TOOL_OUTPUT_PATTERNS);
    const indexed = withIndex(git, join(gitDir, "index"));
    return (await tryGit(indexed, ["status", "--porcelain", "--ignore-submodules"])) !== "";
  });
}

interface Captured {
  tree: string;
  edits: Edits;
  survey: Survey;
  /** What the agent's index has that its HEAD has not. */
  staged: PathChange[];
  overflow: string[];
}

async function findFiles(
  reader: WorkspaceReader,
  { tree, survey }: Captured,
): Promise<Pick<LeftOut, "ignored" | "folders">> {
  const { workspace } = reader.request;
  const listFiles = (): Promise<string[]> => gitFields(reader.git, ["ls-tree", "-r", "-z", "--name-only", tree]);
  const hidden = await findHiddenFiles(workspace, survey.ignored, listFiles, within(reader.excluded));
  const repositories: NestedRepository[] = [
    ...hidden.repositories.map((path) => ({ path })),
    ...survey.repositories.map((one) => ({ ...one, captured: !one.recorded })),
  ];
  const folders = [...survey.locked];
  for (const repository of repositories) {
    if (folders.length < MAX_LEFT_OUT && (await holdsOwnWork(repository, reader))) folders.push(repository.path);
  }
  return { ignored: hidden.ignored, folders: folders.sort() };
}

export async function findLeftOut(
  reader: WorkspaceReader,
  request: RequestOf<"capture"> & Layout,
  captured: Captured,
): Promise<LeftOut> {
  const { workspace, base, start = base, given = [], watched = {} } = request;
  const { git, agentGitDir: gitDir, worktrees } = reader;
  const { tree } = captured;
  const unsaved = await saveWorktrees(worktrees, request);
  // A folder that the agent locked must not keep the rest from coming back.
  const { ignored, folders } = await findFiles(reader, captured).catch(() => ({ ignored: [], folders: ["."] }));
  const edited = await changedSince(workspace, watched).catch(() => []);
  const inGitFolder = await findFilesInGitFolder(workspace).catch(() => []);
  const staged = await stagedOnly(reader, captured);
  const firstOf = (paths: string[]): string[] => paths.slice(0, MAX_LEFT_OUT);
  return {
    unfinished: stoppedCommand(gitDir),
    commits: await findStrayCommits(git, gitDir, worktrees, { given: [start, base, ...given], tree }),
    stashes: countStashes(gitDir),
    staged: firstOf(staged),
    ignored: firstOf(ignored),
    folders: firstOf([...unsaved, ...folders]),
    // Building again changes what a build made, and is no edit.
    edited: firstOf([...edited.filter((path) => !hasToolName(path) && !hasOutputName(path)), ...inGitFolder]),
    overflow: firstOf(captured.overflow),
  };
}
