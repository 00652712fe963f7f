// Freezes files as a layer. Each is copied once: the next state is a delta on this one, or links to what has not changed.
import { chmodSync, linkSync, mkdirSync, readFileSync, type Stats, statSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { mapBounded } from "../../base/bounded.ts";
import { tryRead } from "../../base/try-read.ts";
import { COPIES_AT_ONCE, copyEntry, copyTimesAndOwner } from "../tree/copy.ts";
import { ancestorsOf, decodeName, encodeName, foldersOf, onDisk, within } from "../tree/paths.ts";
import { stateKey } from "../tree/state-key.ts";
import { pacer, statAt, type TreeEntry } from "../tree/walk.ts";
import { cacheKey, type LayerContext, layerPath } from "./cache.ts";
import { REMOVED_LIST, removedBy, withWholeLayer } from "./layers.ts";

export interface MirrorRequest {
  kind: "files" | "dependencies";
  root: string;
  entries: readonly TreeEntry[];
  /** What else the layer depends on. A delta lies only on a layer with the same terms. */
  terms: unknown;
  /** The layer of this folder's last snapshot. */
  earlier?: string;
  /** Caches, which come along with a whole layer and never make a new one necessary. */
  extras?(): Promise<TreeEntry[]>;
  /** May rewrite the files that were copied, and no others. */
  adapt?(workspace: string, copied: TreeEntry[]): Promise<void>;
}

export interface Mirror {
  layer: string;
  /** How it differs from `earlier`, if their terms are the same. The changed files are in `layer` itself. */
  since?: { changed: string[]; removed: string[] };
  /** Resolves when the layer is there. It is torn if a file changed while it was being copied. */
  built: Promise<{ isTorn: boolean }>;
}

/** Past this share of its whole layer's entries, a delta takes too long to make again. */
const MAX_DELTA_SHARE = 1 / 20;
const MIN_DELTA_LIMIT = 200;
const STAMP_FIELDS = 5;
const FILE_TYPE = 0o170000;

/** A folder's times change with what is in it, which has entries of its own. */
const fieldsOf = (stats: Stats): number[] =>
  stats.isDirectory() ? [stats.mode, 0, 0, 0, 0] : [stats.mode, stats.size, stats.mtimeMs, stats.ctimeMs, stats.ino];

/** The source's files as they were when a layer was made from them. */
class Listing {
  readonly paths: string[];
  readonly seen: Uint8Array;
  private readonly stamps: Float64Array;
  private byPath?: Map<string, number>;
  private next = 0;

  constructor(readonly layer: string) {
    const bytes = readFileSync(join(layer, "stamps"));
    this.stamps = new Float64Array(bytes.buffer.slice(bytes.byteOffset, bytes.byteOffset + bytes.length));
    this.paths = bytes.length > 0 ? decodeName(readFileSync(join(layer, "paths"))).split("\0") : [];
    this.seen = new Uint8Array(this.paths.length);
  }

  static write(layer: string, entries: readonly TreeEntry[]): void {
    const stamps = new Float64Array(entries.length * STAMP_FIELDS);
    for (const [at, { stats }] of entries.entries()) stamps.set(fieldsOf(stats), at * STAMP_FIELDS);
    writeFileSync(join(layer, "stamps"), stamps);
    writeFileSync(join(layer, "paths"), encodeName(entries.map(({ path }) => path).join("\0")));
  }

  /** Undefined for a path that it lacks. One that has become another kind of thing stays unseen. */
  isUnchanged({ path, stats }: TreeEntry): boolean | undefined {
    // Paths mostly come in the order that they had.
    if (this.paths[this.next] !== path) this.byPath ??= new Map(this.paths.map((one, at) => [one, at]));
    const at = this.paths[this.next] === path ? this.next : this.byPath?.get(path);
    if (at === undefined) return undefined;
    this.next = at + 1;
    const start = at * STAMP_FIELDS;
    this.seen[at] = Number(((this.stamps[start] ?? 0) & FILE_TYPE) === (stats.mode & FILE_TYPE));
    return fieldsOf(stats).every((value, field) => this.stamps[start + field] === value);
  }

  get unseen(): string[] {
    return this.paths.filter((_, at) => !this.seen[at]);
  }
}

/** The outermost paths to hide, so that a folder goes with its last file. */
function outermost(gone: string[], entries: readonly TreeEntry[]): string[] {
  if (gone.length === 0) return [];
  const folders = foldersOf(entries.map(({ path, stats }) => (stats.isDirectory() ? `${path}/.` : path)));
  return [...new Set(gone.map((path) => ancestorsOf(path).find((folder) => !folders.has(folder)) ?? path))].sort();
}

interface Contents {
  entries: readonly TreeEntry[];
  removed: string[];
  /** The layer that has the entry already. */
  sharedWith: Map<TreeEntry, string>;
}

/** Returns whether a file changed meanwhile. */
async function fillLayer(
  layer: string,
  contents: Contents,
  request: MirrorRequest,
  context: LayerContext,
): Promise<boolean> {
  const { entries, removed, sharedWith } = contents;
  const { root } = request;
  const { owner, signal } = context;
  const workspace = join(layer, "workspace");
  const pace = pacer(signal);
  const { folders: given = [], files = [] } = Object.groupBy(entries, ({ stats }) =>
    stats.isDirectory() ? "folders" : "files",
  );
  const folders = [
    "",
    ...foldersOf([...removed, ...files.map(({ path }) => path), ...given.map(({ path }) => `${path}/.`)]),
  ].sort();
  for (const folder of folders) mkdirSync(onDisk(workspace, folder));

  const copied: TreeEntry[] = [];
  for (const entry of files) {
    await pace();
    const other = sharedWith.get(entry);
    const link = (): true => linkSync(onDisk(`${other}/workspace`, entry.path), onDisk(workspace, entry.path)) ?? true;
    if (!other || !tryRead(link)) copied.push(entry);
  }
  let isTorn = false;
  await mapBounded(copied, COPIES_AT_ONCE, async (entry) => {
    signal?.throwIfAborted();
    await copyEntry(root, workspace, entry, owner);
    isTorn ||= statAt(root, entry.path)?.ctimeMs !== entry.stats.ctimeMs;
  });
  await request.adapt?.(workspace, copied);

  for (const path of folders.reverse()) {
    await pace();
    // A linked folder of dependencies comes along as a real one.
    const stats = tryRead(() => statSync(onDisk(root, path))) ?? statSync(workspace);
    copyTimesAndOwner(workspace, { path, stats }, owner);
    if (path) chmodSync(onDisk(workspace, path), stats.mode & 0o7777);
  }
  return isTorn;
}

export function mirror(request: MirrorRequest, context: LayerContext): Mirror {
  const { kind, entries, earlier } = request;
  const terms = cacheKey([request.root, request.terms, context.owner]);
  const [whole, delta] = tryRead(() => withWholeLayer(earlier).map((layer) => new Listing(layer))) ?? [];
  const wasHidden = within(delta ? removedBy(delta.layer) : []);
  const sharedWith = new Map<TreeEntry, string>();
  const [inWhole, inDelta, changed]: [TreeEntry[], TreeEntry[], TreeEntry[]] = [[], [], []];
  for (const entry of entries) {
    const isInWhole = whole?.isUnchanged(entry);
    const isInDelta = delta?.isUnchanged(entry);
    if (isInWhole && isInDelta === undefined && !wasHidden(entry.path)) inWhole.push(entry);
    else inDelta.push(entry);
    if (isInDelta) sharedWith.set(entry, earlier ?? "");
    else if (inDelta.at(-1) === entry) changed.push(entry);
  }

  const isComparable = whole !== undefined && tryRead(() => readFileSync(join(whole.layer, "terms"), "utf8")) === terms;
  const gone = whole?.unseen ?? [];
  const since = isComparable
    ? {
        changed: changed.map(({ path }) => path),
        removed: [...gone.filter((path) => !wasHidden(path)), ...(delta?.unseen ?? [])],
      }
    : undefined;
  const size = inDelta.length + gone.length;
  if (isComparable && size === 0) return { layer: whole.layer, since, built: Promise.resolve({ isTorn: false }) };

  const isDelta = isComparable && size <= Math.max(MIN_DELTA_LIMIT, entries.length * MAX_DELTA_SHARE);
  const [own, removed] = isDelta ? [inDelta, outermost(gone, entries)] : [entries, []];
  const name = `${isDelta ? basename(whole.layer) : kind}-${stateKey([terms, removed], own)}`;
  let isTorn = false;
  const layer = layerPath(context.home, name);
  const built = context.build(layer, async (draft) => {
    if (whole && !isDelta) for (const entry of inWhole) sharedWith.set(entry, whole.layer);
    const extras = isDelta ? [] : ((await request.extras?.()) ?? []);
    isTorn = await fillLayer(draft, { entries: [...own, ...extras], removed, sharedWith }, request, context);
    Listing.write(draft, own);
    writeFileSync(join(draft, "terms"), terms);
    if (removed.length > 0) writeFileSync(join(draft, REMOVED_LIST), JSON.stringify(removed));
  });
  return { layer, since, built: built.then(() => ({ isTorn })) };
}
