import { existsSync } from "node:fs";
import { join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { operationInProgress } from "../git/operation.ts";
import { BASE_REF, findRepository, formatOf, initRepository, writeGitFile } from "../git/repository.ts";
import {
  entriesOf,
  excludedOf,
  NO_SOURCE,
  readSource,
  type Source,
  type SourceRequest,
  sourceFolder,
  watchedOf,
  whileReadingSource,
  withheldState,
} from "../source/read.ts";
import { activityIn } from "../source/repository.ts";
import { type Owner, shareFile } from "../tree/copy.ts";
import { stampEntries, stampOf } from "../tree/stamp.ts";
import { namesIn } from "../tree/walk.ts";
import { builder, cacheKey, type Folders, type LayerContext, storePath } from "./cache.ts";
import { dependencyLayer } from "./dependencies.ts";
import { type Earlier, type GitLayerState, gitLayer, readState } from "./git-layer.ts";
import { gitDirOf, withWholeLayer } from "./layers.ts";
import { mirror } from "./mirror.ts";
import type { Snapshot } from "./snapshot-types.ts";

/** The latest snapshot of each folder and of each repository, which the next builds on. */
export interface LatestSnapshots {
  get(key: string): Snapshot | undefined;
  set(key: string, snapshot: Snapshot): void;
}

export interface SnapshotRequest extends SourceRequest {
  /** With none, the workspace is empty. */
  source?: string;
  folders: Folders;
  latest: LatestSnapshots;
  owner?: Owner;
  /** The folder is about to go, so it is no place to apply changes to. */
  ephemeral?: boolean;
  /** False where what is installed here would not work. */
  withDependencies?: boolean;
}

interface Frozen {
  snapshot: Snapshot;
  isTorn: boolean;
}

/** A file that is written all the time, such as a log, never holds still. */
const TRIES_FOR_FILES = 3;
const TRIES_FOR_GIT = 60;
const GIT_PAUSE_MS = 300;

async function freezeFolder(request: SnapshotRequest, context: LayerContext): Promise<Frozen> {
  const { latest, ephemeral, withDependencies } = request;
  const source = request.source === undefined ? NO_SOURCE : await readSource(request.source, request);
  const sourcePath = source === NO_SOURCE || ephemeral ? undefined : source.root;
  const keys = {
    own: `source:${sourcePath ?? ""}`,
    related: sourcePath && `repository:${source.repository?.commonDir ?? sourcePath}`,
  };
  const earlier = keys.related ? { own: latest.get(keys.own), related: latest.get(keys.related) } : {};
  const frozen = await freeze(source, context, { earlier, sourcePath, withDependencies });
  for (const key of Object.values(keys)) if (key) latest.set(key, frozen.snapshot);
  return frozen;
}

/** Freezes a source as it is at one moment. If it moves meanwhile, the next try copies only what has changed again. */
export async function takeSnapshot(request: SnapshotRequest): Promise<Snapshot> {
  const { source, home, owner, signal } = request;
  if (source === undefined && request.include.length > 0) {
    throw new TangleError("USAGE", "--include needs a source", { nextStep: "Name the folder with --from." });
  }
  const context = { home, owner, build: builder(request.folders, signal), signal };
  const repository = source === undefined ? undefined : await findRepository(sourceFolder(source, request), signal);
  let lastId: string | undefined;
  for (let tries = 1; tries <= TRIES_FOR_GIT; tries++) {
    const before = repository && activityIn(repository);
    const [outcome] = await Promise.allSettled([whileReadingSource(() => freezeFolder(request, context))]);
    const after = repository && activityIn(repository);
    const hasMoved = before?.stamp !== after?.stamp;
    const isLocked = before?.isLocked || after?.isLocked;
    signal?.throwIfAborted();
    if (outcome.status === "rejected") {
      if (tries >= TRIES_FOR_FILES || (!hasMoved && !isLocked && outcome.reason instanceof TangleError))
        throw outcome.reason;
    } else {
      const { snapshot, isTorn } = outcome.value;
      const isStill = !hasMoved && !isLocked && (!isTorn || tries >= TRIES_FOR_FILES);
      // A lock may also be stale, or be held while the user writes a commit's message.
      if (isStill || snapshot.id === lastId) return snapshot;
      lastId = snapshot.id;
    }
    if (after?.isLocked) await Bun.sleep(GIT_PAUSE_MS);
  }
  throw new TangleError("SOURCE_INVALID", `${source} did not hold still long enough to be copied`, {
    cause: "git kept changing its files",
    nextStep: "Let the checkout or rebase finish, and run the command again.",
  });
}

interface FreezeOptions {
  earlier?: Earlier;
  sourcePath?: string;
  withDependencies?: boolean;
}

export async function freeze(source: Source, context: LayerContext, options: FreezeOptions = {}): Promise<Frozen> {
  const { earlier = {}, sourcePath, withDependencies = true } = options;
  const { root, repository, absent, emptySubmodules } = source;
  const entries = await entriesOf(source, context.signal);
  const attributes = source.attributeFiles.map(({ path, stats }) => [path, stampOf(stats)]);
  const terms = [source.included, withheldState(source), attributes, absent, emptySubmodules, repository?.format];
  const files = mirror({ kind: "files", root, entries, terms, earlier: earlier.own?.layers.at(-2) }, context);
  const building = [
    files.built,
    gitLayer(source, files, earlier, context),
    withDependencies ? dependencyLayer(source, earlier.own?.dependencyLayer, context) : undefined,
  ] as const;
  // None may go on writing once this has failed.
  await Promise.allSettled(building);
  const [mirrored, top, dependencies] = await Promise.all(building);

  const { base, head, uncommitted } = readState(top) as GitLayerState;
  const layers = [...withWholeLayer(files.layer), top];
  const workdir = source.workdir || undefined;
  const id = cacheKey([layers, dependencies?.layer, sourcePath, workdir]);
  const store = await context.build(storePath(context.home, id), (draft) => fillStore(draft, gitDirOf(top), base));
  const snapshot: Snapshot = {
    id,
    layers,
    store,
    base,
    sourcePath,
    workdir,
    uncommitted,
    dependencyLayer: dependencies?.layer,
    excluded: excludedOf(source),
    included: stampEntries(entries.slice(source.files.length), watchedOf(source)),
    withheld: source.withheld.map(({ path }) => path),
    origin: repository?.head ? { commit: repository.head, prefix: repository.prefix } : undefined,
    start: head === base ? undefined : head,
    given: head ? repository?.branches?.map((branch) => branch.id) : undefined,
    unfinished: repository && operationInProgress(repository.ownDir),
    absent: absent.length > 0 ? absent : undefined,
    lacking: { submodules: emptySubmodules, dependencies: dependencies?.outside ?? [] },
  };
  return { snapshot, isTorn: mirrored.isTorn || Boolean(dependencies?.isTorn) };
}

/** Hard links, not alternates: they cost nothing, and the store then outlives the layers. */
export async function fillStore(store: string, gitDir: string, base: string): Promise<void> {
  initRepository(store, formatOf(base), { config: ["[core]", "\tbare = true"] });
  writeGitFile(store, BASE_REF, [base]);
  const packs = namesIn(gitDir, "objects/pack").map((name) => `objects/pack/${name}`);
  for (const path of [...packs, "shallow"].filter((path) => existsSync(join(gitDir, path))))
    await shareFile(join(gitDir, path), join(store, path));
}
