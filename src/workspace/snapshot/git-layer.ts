// A snapshot's top layer: the `.git` of the workspace and of each submodule. Its packs are links to the last snapshot's,
// with one more for what is new.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tryRead } from "../../base/try-read.ts";
import { filtersOf } from "../git/filters.ts";
import { ObjectStore } from "../git/object-store.ts";
import { diffTrees, type Edits, MODE, type PathChange, sameVersion } from "../git/objects.ts";
import { BASE_REF, borrowObjects, initRepository, writeGitFile } from "../git/repository.ts";
import { type Git, gitFields, ignoreGitError } from "../git/run.ts";
import { ignorePattern, TOOL_OUTPUT_PATTERNS } from "../git/tool-output.ts";
import { type EarlierHistory, type History, packHistory } from "../source/history.ts";
import { excludedOf, repositoryState, type Source, withheldState } from "../source/read.ts";
import { convertsLineEndings, type SourceRepository } from "../source/repository.ts";
import { writeCiphertexts } from "../source/secrets.ts";
import { chownTree } from "../tree/copy.ts";
import { ancestorsOf, onDisk, within } from "../tree/paths.ts";
import { withTempFolder } from "../tree/remove.ts";
import { statAt } from "../tree/walk.ts";
import { commitBase } from "./base-commit.ts";
import { type EarlierPack, packBase } from "./base-pack.ts";
import { cacheKey, type LayerContext, layerPath } from "./cache.ts";
import { writeGitFolder, writeIndex } from "./git-folder.ts";
import { gitDirOf } from "./layers.ts";
import type { Mirror } from "./mirror.ts";
import type { Snapshot } from "./snapshot-types.ts";

export interface GitLayerState {
  base: string;
  /** HEAD, if history came along. */
  head?: string;
  /** `git status` has something to say. */
  uncommitted: boolean;
  /** By the path of the submodule, or "" for the workspace. */
  histories: Record<string, History>;
  /** The files of a large pack of objects that no commit has, such as Git LFS content, which later snapshots share. */
  sharedPack?: string[];
}

export interface Earlier {
  /** This folder's last snapshot. */
  own?: Snapshot;
  /** The last of any worktree of its repository. */
  related?: Snapshot;
}

const STATE_FILE = "state.json";

export const readState = (layer: string | undefined): GitLayerState | undefined =>
  layer ? tryRead(() => JSON.parse(readFileSync(join(layer, STATE_FILE), "utf8"))) : undefined;

const packsIn = (layer: string, path = ""): string => join(layer, "workspace", path, ".git/objects/pack");

function earlierHistories({ own, related }: Earlier, path: string): EarlierHistory[] {
  return [own, related].flatMap((snapshot) => {
    const layer = snapshot?.layers.at(-1) ?? "";
    const histories = readState(layer)?.histories ?? {};
    return Object.hasOwn(histories, path) ? { ...(histories[path] as History), packs: packsIn(layer, path) } : [];
  });
}

function earlierPack(snapshot: Snapshot | undefined): EarlierPack | undefined {
  const layer = snapshot?.layers.at(-1) ?? "";
  const state = readState(layer);
  return state?.sharedPack && { base: state.base, folder: packsIn(layer), files: state.sharedPack };
}

/** The base also differs from HEAD in submodules' files, and wherever the user's config converts a file. */
async function findUncommitted(
  source: Source,
  repository: SourceRepository,
  changes: PathChange[],
): Promise<Record<"uncommitted" | "filtered", PathChange[]>> {
  const { staged, settings = {} } = repository;
  const inSubmodule = within(source.submodules.map(({ path }) => path));
  const own = changes.filter(({ path, before }) => !inSubmodule(path) && before?.mode !== MODE.submodule);
  const user: Git = { ...repository.git, caller: source.caller };
  const edited = own.filter(({ before, after }) => before && after);
  const filters = await filtersOf(
    user,
    edited.map(({ path }) => path),
  );
  const converts = convertsLineEndings(repository) || [settings.filemode, settings.symlinks].includes("false");
  const status = ["status", "--porcelain", "-z", "--untracked-files=no", "--no-renames", "--ignore-submodules"];
  const lines =
    staged && converts && edited.length > 0 ? await gitFields(user, status).catch(ignoreGitError) : undefined;
  const reported = lines && new Set(lines.map((line) => line.slice("XY ".length)));
  const isChange = ({ path, before, after }: PathChange): boolean => !before || !after || (reported?.has(path) ?? true);
  return {
    uncommitted: own.filter((change) => !filters.has(change.path) && isChange(change)),
    filtered: edited.filter(({ path }) => filters.has(path)),
  };
}

/** What is staged stays so if the file on the disk is the same. Other staged content is in no file, and may be a secret. */
async function indexEntries(
  git: Git,
  { staged = [], format }: SourceRepository,
  head: string,
  base: string,
  doubtful: string[],
): Promise<Edits> {
  await using objects = new ObjectStore(git, format);
  const entries: Edits = new Map();
  if (staged.length + doubtful.length === 0) return entries;
  const [inHead, inBase] = [await objects.readCommit(head), await objects.readCommit(base)];
  for (const path of doubtful) entries.set(path, await objects.findFile(inHead.tree, path));
  for (const { path, after } of staged) {
    const isSafe =
      !after || after.mode === MODE.submodule || sameVersion(after, await objects.findFile(inBase.tree, path));
    entries.set(path, isSafe ? after : await objects.findFile(inHead.tree, path));
  }
  return entries;
}

/** Writes the `.git` of each submodule that is checked out. */
async function writeSubmodules(
  source: Source,
  draft: string,
  earlier: Earlier,
  signal?: AbortSignal,
): Promise<GitLayerState["histories"]> {
  const histories = new Map<string, History>();
  for (const { path, repository } of source.submodules) {
    const { head } = repository;
    const git = { gitDir: join(draft, "workspace", path, ".git"), workTree: join(draft, "workspace", path), signal };
    const into = packsIn(draft, path);
    const history = await withTempFolder(draft, (scratch) =>
      packHistory(repository, { into, scratch }, earlierHistories(earlier, path)),
    );
    if (!head || !history) continue;
    histories.set(path, history);
    writeGitFolder(git.gitDir, head, repository, history);
    writeGitFile(git.gitDir, "info/exclude", TOOL_OUTPUT_PATTERNS);
    const locked = source.locked
      .filter((file) => file.path.startsWith(`${path}/`))
      .map((file) => file.path.slice(path.length + 1));
    await writeIndex(git, {
      head,
      repository,
      entries: await indexEntries(git, repository, head, head, locked),
      absent: [],
      newerThanMs: source.hasFilters ? Date.now() : undefined,
    });
  }
  return Object.fromEntries(histories);
}

async function fillGitLayer(
  draft: string,
  source: Source,
  files: Mirror,
  earlier: Earlier,
  context: LayerContext,
): Promise<void> {
  const { repository, absent } = source;
  const { owner, signal } = context;
  const workspace = { gitDir: gitDirOf(draft), workTree: join(draft, "workspace"), signal };
  mkdirSync(packsIn(draft), { recursive: true });
  const state = await withTempFolder(draft, async (scratch): Promise<GitLayerState> => {
    const history =
      repository && (await packHistory(repository, { into: packsIn(draft), scratch }, earlierHistories(earlier, "")));
    const head = history && repository?.head;
    const histories = history ? { ...(await writeSubmodules(source, draft, earlier, signal)), "": history } : {};
    const paths = (await writeCiphertexts(source.locked, workspace.workTree)).map(({ path }) => path);

    const own = files.since && earlier.own && existsSync(earlier.own.store) ? earlier.own : undefined;
    // New objects are made loose here, and only one pack of them stays.
    const git = { gitDir: join(scratch, "base"), signal };
    initRepository(git.gitDir, repository?.format, { shallow: head ? [head] : [] });
    borrowObjects(git.gitDir, join(workspace.gitDir, "objects"), ...(own ? [join(own.store, "objects")] : []));
    const base = await commitBase({ source, files, git, head, earlier: own, ciphertexts: { ...workspace, paths } });
    const [sharedPack, changes] = await Promise.all([
      packBase({ git, base, head, into: packsIn(draft), earlier: earlierPack(own) }),
      head && head !== base ? diffTrees(git, head, base) : [],
    ]);

    writeGitFolder(workspace.gitDir, head ?? base, repository, history);
    writeGitFile(workspace.gitDir, BASE_REF, [base]);
    writeGitFile(workspace.gitDir, "info/exclude", [...TOOL_OUTPUT_PATTERNS, ...excludedOf(source).map(ignorePattern)]);
    if (!head || !repository) {
      await writeIndex(workspace, { head: base, entries: new Map(), absent });
      return { base, uncommitted: false, histories, sharedPack };
    }
    const { uncommitted, filtered } = await findUncommitted(source, repository, changes);
    const doubtful = [...uncommitted.filter(({ before }) => before).map(({ path }) => path), ...paths];
    const entries = await indexEntries(git, repository, head, base, doubtful);
    const newerThanMs = filtered.length > 0 ? Date.now() : undefined;
    await writeIndex(workspace, { head, repository, entries, absent, newerThanMs });
    return { base, head, uncommitted: uncommitted.length > 0, histories, sharedPack };
  });
  // Nothing is made through a link, which an included path may be.
  const isFree = (path: string): boolean =>
    [...ancestorsOf(path), path].every((at) => statAt(source.root, at)?.isDirectory() ?? true);
  for (const path of source.emptySubmodules.filter(isFree))
    mkdirSync(onDisk(workspace.workTree, path), { recursive: true });
  writeFileSync(join(draft, STATE_FILE), JSON.stringify(state));
  if (owner) await chownTree(workspace.workTree, owner, { signal });
}

/** History is packed while the files are still being copied. */
export function gitLayer(source: Source, files: Mirror, earlier: Earlier, context: LayerContext): Promise<string> {
  const key = cacheKey([
    files.layer,
    repositoryState(source),
    excludedOf(source),
    withheldState(source),
    context.owner,
  ]);
  return context.build(layerPath(context.home, `git-${key}`), (draft) =>
    fillGitLayer(draft, source, files, earlier, context),
  );
}
