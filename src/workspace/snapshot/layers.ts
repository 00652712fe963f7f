// A source's two layers: its history, and its working files with a .git in which they are all committed.
import { copyFileSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { mkdir, rename } from "node:fs/promises";
import { join } from "node:path";
import { COMMITTER, makeCommit, readCommit } from "../git/commits.ts";
import { listIndex, MODE, PACK_OBJECTS, pathsWithMode } from "../git/objects.ts";
import { BASE_INDEX, BASE_REF, borrowObjects, initRepository, withEnv, writeGitFile } from "../git/repository.ts";
import { asLines, type Git, runGit } from "../git/run.ts";
import { PORTABLE_INDEX_CONFIG, stageFiles } from "../git/stage.ts";
import { ignorePattern, TOOL_OUTPUT_PATTERNS } from "../git/tool-output.ts";
import { packHistory } from "../source/history.ts";
import { entriesOf, type Source, type SourceRepository, staysBehind, withheldState } from "../source/read.ts";
import { writeCiphertexts } from "../source/secrets.ts";
import { chownTree, copyTree } from "../tree/copy.ts";
import { ancestorsOf, onDisk } from "../tree/paths.ts";
import { withTempFolder } from "../tree/remove.ts";
import { statAt, type TreeEntry } from "../tree/walk.ts";
import { cacheKey, type LayerContext, layerPath } from "./cache.ts";

export const gitDirOf = (layer: string): string => join(layer, "workspace/.git");

/** Undefined where there is no history to bring: no commit, a subfolder, or a clone that lacks even HEAD's files. */
export async function historyLayer(
  repository: SourceRepository | undefined,
  context: LayerContext,
): Promise<string | undefined> {
  if (!repository?.head || repository.prefix) return undefined;
  const { head, tags, shallow, commonDir } = repository;
  const { home, owner, build } = context;
  const key = cacheKey([head, tags, shallow, commonDir, owner]);
  const layer = await build(layerPath(home, `history-${key}`), (draft) =>
    withTempFolder(draft, async (scratch) => {
      const history = await packHistory(repository, scratch);
      if (!history) return;
      const gitDir = gitDirOf(draft);
      await mkdir(join(gitDir, "objects"), { recursive: true });
      await rename(history.packs, join(gitDir, "objects/pack"));
      if (history.tags.length > 0) writeGitFile(gitDir, "packed-refs", history.tags);
      if (history.shallow.length > 0) writeGitFile(gitDir, "shallow", history.shallow);
      if (owner) await chownTree(join(draft, "workspace"), owner);
    }),
  );
  return existsSync(gitDirOf(layer)) ? layer : undefined;
}

const WORKSPACE_CONFIG = [
  ...PORTABLE_INDEX_CONFIG,
  "[gc]",
  "\tauto = 0",
  "[maintenance]",
  "\tauto = false",
  "[user]",
  `\tname = ${COMMITTER.name}`,
  `\temail = ${COMMITTER.email}`,
];

export const baseOf = (layer: string): string => readFileSync(join(gitDirOf(layer), BASE_REF), "utf8").trim();
/** Paths that are in no diff, but whose edits the user hears of. */
export const watchedOf = ({ included, withheld }: Source): string[] => [
  ...included,
  ...withheld.filter(({ ignored }) => ignored).map(({ path }) => path),
];
export const excludedOf = (source: Source): string[] => [...source.dependencies, ...watchedOf(source)];

export async function sourceLayer(source: Source, history: string | undefined, context: LayerContext): Promise<string> {
  const { root, repository, files, included } = source;
  const { home, owner, build, signal } = context;
  const skip = staysBehind(source);
  const facts = [root, history, repository?.head, repository?.branch, repository?.format, excludedOf(source), owner];
  const key = cacheKey([facts, withheldState(source)], await entriesOf(source, signal));

  return build(layerPath(home, `source-${key}`), async (draft) => {
    const git = { gitDir: gitDirOf(draft), workTree: join(draft, "workspace"), signal };
    const ciphertexts = await writeCiphertexts(source.locked, git.workTree);
    await copyTree(root, git.workTree, { paths: [...files.map(({ path }) => path), ...included], skip, owner, signal });
    initRepository(git.gitDir, repository?.format, { config: WORKSPACE_CONFIG });
    writeGitFile(git.gitDir, "info/exclude", [...TOOL_OUTPUT_PATTERNS, ...excludedOf(source).map(ignorePattern)]);

    const head = history && repository?.head;
    const base = await withTempFolder(draft, async (temp) => {
      // Objects are made loose in `temp`, and only one pack of the new ones stays.
      mkdirSync(join(temp, "objects"));
      if (history) borrowObjects(temp, join(gitDirOf(history), "objects"));
      const staging = withEnv(git, {
        GIT_OBJECT_DIRECTORY: join(temp, "objects"),
        GIT_SHALLOW_FILE: join(temp, "shallow"),
      });
      if (head) writeGitFile(temp, "shallow", [head]);
      const commit = await commitFiles(staging, [...files, ...ciphertexts], head);
      const pack = [...PACK_OBJECTS, "--revs", join(git.gitDir, "objects/pack/pack")];
      if (commit !== head) await runGit(staging, pack, asLines(head ? [commit, `^${head}`] : [commit]));
      return commit;
    });

    // History may put a submodule where an included link now is, and nothing is made through a link.
    const isFree = (path: string): boolean =>
      [...ancestorsOf(path), path].every((at) => statAt(git.workTree, at)?.isDirectory() ?? true);
    const submodules = head ? pathsWithMode(await listIndex(git), MODE.submodule).filter(isFree) : [];
    for (const path of submodules) mkdirSync(onDisk(git.workTree, path), { recursive: true });
    const branch = history ? repository?.branch : (repository?.branch ?? "refs/heads/main");
    writeGitFile(git.gitDir, "HEAD", [branch ? `ref: ${branch}` : base]);
    for (const ref of branch ? [branch, BASE_REF] : [BASE_REF]) writeGitFile(git.gitDir, ref, [base]);
    copyFileSync(join(git.gitDir, "index"), join(git.gitDir, BASE_INDEX));
    const madeHere = [...ciphertexts.map(({ path }) => path), ...submodules, ".git"];
    if (owner) await chownTree(git.workTree, owner, { paths: madeHere, signal });
  });
}

/** `head` if the files are as it has them, or else a new commit on it. */
async function commitFiles(git: Git, files: TreeEntry[], head: string | undefined): Promise<string> {
  const parent = head ? await readCommit(git, head) : undefined;
  await runGit(git, ["read-tree", head ?? "--empty"]);
  const tree = await stageFiles(git, files);
  if (tree === parent?.tree) return parent.id;
  const timeMs = files.reduce((latest, { stats }) => Math.max(latest, stats.mtimeMs), parent?.timeMs ?? 0);
  const message = parent ? "Add the source's uncommitted work" : "Start the workspace";
  return makeCommit(git, { tree, parent: head, message, timeMs });
}
