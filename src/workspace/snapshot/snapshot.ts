import { existsSync } from "node:fs";
import { copyFile, link } from "node:fs/promises";
import { join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { BASE_REF, formatOf, initRepository, writeGitFile } from "../git/repository.ts";
import { readSource, type Source, type SourceRequest, whileReadingSource } from "../source/read.ts";
import type { Owner } from "../tree/copy.ts";
import { stampPaths } from "../tree/stamp.ts";
import { namesIn } from "../tree/walk.ts";
import { builder, cacheKey, type Folders, type LayerContext, storePath } from "./cache.ts";
import { dependencyLayer } from "./dependencies.ts";
import { baseOf, excludedOf, gitDirOf, historyLayer, sourceLayer, watchedOf } from "./layers.ts";
import type { Snapshot } from "./snapshot-types.ts";

export interface SnapshotRequest extends SourceRequest {
  /** With none, the workspace is empty. */
  source?: string;
  folders: Folders;
  owner?: Owner;
  /** The folder is about to go, so it is no place to apply changes to. */
  ephemeral?: boolean;
  /** False where what is installed here would not work. */
  withDependencies?: boolean;
}

const NO_SOURCE: Source = {
  root: "/",
  files: [],
  dependencies: [],
  included: [],
  withheld: [],
  locked: [],
  isState: () => false,
};

/** Freezes a source. Layers that an earlier snapshot built are reused where their part of it has not changed. */
export async function takeSnapshot(request: SnapshotRequest): Promise<Snapshot> {
  const { home, owner, signal } = request;
  if (request.source === undefined && request.include.length > 0) {
    throw new TangleError("USAGE", "--include needs a source", { nextStep: "Name the folder with --from." });
  }
  return whileReadingSource(async () => {
    const source = request.source === undefined ? NO_SOURCE : await readSource(request.source, request);
    const sourcePath = source === NO_SOURCE || request.ephemeral ? undefined : source.root;
    const build = builder(request.folders, signal);
    return freeze(source, sourcePath, { home, owner, build, signal }, request.withDependencies);
  });
}

export async function freeze(
  source: Source,
  sourcePath: string | undefined,
  context: LayerContext,
  withDependencies = true,
): Promise<Snapshot> {
  const history = await historyLayer(source.repository, context);
  const files = await sourceLayer(source, history, context);
  const dependencies = withDependencies ? await dependencyLayer(source, context) : undefined;
  const layers = history ? [history, files] : [files];
  const base = baseOf(files);
  const id = cacheKey([layers, dependencies, base, sourcePath]);
  const store = await context.build(storePath(context.home, id), (draft) => fillStore(draft, layers, base));
  const { head, prefix = "" } = source.repository ?? {};
  const origin = head ? { commit: head, prefix } : undefined;
  const [excluded, included] = [excludedOf(source), await stampPaths(join(files, "workspace"), watchedOf(source))];
  const withheld = source.withheld.map(({ path }) => path);
  return { id, layers, dependencyLayer: dependencies, excluded, included, withheld, store, base, origin, sourcePath };
}

/** Hard links, not alternates: they cost nothing, and the store then outlives the layers. */
async function fillStore(store: string, layers: string[], base: string): Promise<void> {
  initRepository(store, formatOf(base), { config: ["[core]", "\tbare = true"] });
  writeGitFile(store, BASE_REF, [base]);
  for (const gitDir of layers.map(gitDirOf)) {
    const packs = namesIn(gitDir, "objects/pack").map((name) => `objects/pack/${name}`);
    for (const path of [...packs, "shallow"].filter((path) => existsSync(join(gitDir, path)))) {
      await link(join(gitDir, path), join(store, path)).catch(() => copyFile(join(gitDir, path), join(store, path)));
    }
  }
}
