// Finds the paths in which a workspace may differ from its base. No file is read.
import type { Stats } from "node:fs";
import { errnoOf } from "../../base/errors.ts";
import type { ObjectStore } from "../../workspace/git/object-store.ts";
import { MODE, type Version } from "../../workspace/git/objects.ts";
import { VENV_MARKER } from "../../workspace/git/tool-output.ts";
import { childOf, foldersOf, nameOf } from "../../workspace/tree/paths.ts";
import { CLOCK_TICK_MS } from "../../workspace/tree/stamp.ts";
import { namesIn, pacer, statAt, type TreeEntry } from "../../workspace/tree/walk.ts";
import type { IgnoreRules } from "./ignore-rules.ts";

export interface SurveyRequest {
  workspace: string;
  /** An overlay's upper folder, which holds all that has been touched. Without one, every file's times are looked at. */
  upper?: string;
  /** When a plain copy was finished. */
  filledAtMs: number;
  objects: ObjectStore;
  rules: IgnoreRules;
  /** The base's. */
  tree: string;
  /** Paths that are no part of the work, and those that the source never had on its disk. */
  excluded: ReadonlySet<string>;
  absent: ReadonlySet<string>;
  /** New files that the agent gave to git, which count whatever ignores them. */
  tracked: ReadonlySet<string>;
  /** From earlier surveys with the same base, exclusions and tracked files. */
  known: KnownLevels;
}

/** With the base's version of it. */
export type SurveyedFile = TreeEntry & { before?: Version };

interface Findings {
  files: SurveyedFile[];
  /** The base's files that are not on the disk. */
  missing: string[];
  /** The outermost new paths that are ignored. */
  ignored: string[];
  /** Touched folders that have a `.git`, and submodules that the source had not checked out. */
  repositories: { path: string; recorded?: string }[];
}

export interface Survey extends Findings {
  /** Folders that cannot be read. They count as unchanged. */
  locked: string[];
  /** The latest change to anything that was looked at. */
  changedAtMs: number;
}

interface Folder {
  path: string;
  /** Its list of names may have changed. */
  isTouched: boolean;
  /** It may have been moved here, which leaves the times of its files as they were. */
  isMoved: boolean;
}

/** What is directly in one folder. */
interface Level extends Findings {
  folders: Folder[];
  hasOwnRules: boolean;
}

/** On an overlay, a folder has the same entries for as long as its upper folder's stamp and the ignore rules stay. */
export type KnownLevels = Map<string, { stamp: string; level: Level }>;

class Surveyor {
  readonly found: Survey = { files: [], missing: [], ignored: [], repositories: [], locked: [], changedAtMs: 0 };
  private readonly trackedFolders: Set<string>;
  private readonly pace = pacer();
  private readonly settledBeforeMs = Date.now() - CLOCK_TICK_MS;

  constructor(private readonly request: SurveyRequest) {
    this.trackedFolders = foldersOf(request.tracked);
  }

  /** A copy is given its mtime afterwards, so equal times show a write even if the clock was set back. */
  isTouched({ ctimeMs, mtimeMs }: Stats): boolean {
    return Boolean(this.request.upper) || ctimeMs >= this.request.filledAtMs || ctimeMs === mtimeMs;
  }

  async visit(top: Folder): Promise<void> {
    const { found } = this;
    const pending = [top];
    for (const folder of pending) {
      const pause = this.pace();
      if (pause) await pause;
      try {
        const level = this.recall(folder) ?? (await this.look(folder));
        for (const file of level.files) found.changedAtMs = Math.max(found.changedAtMs, file.stats.ctimeMs);
        for (const key of ["files", "missing", "ignored", "repositories"] as const)
          for (const item of level[key]) found[key].push(item as never);
        for (const inner of level.folders) pending.push(inner);
      } catch (thrown) {
        if (errnoOf(thrown) !== "EACCES") throw thrown;
        found.locked.push(folder.path || ".");
      }
    }
  }

  private stampFor(stats: Stats | undefined): string {
    return `${stats?.ino} ${stats?.ctimeMs} ${this.request.rules.version}`;
  }

  private recall({ path }: Folder): Level | undefined {
    const { workspace, upper, rules, known } = this.request;
    const earlier = upper === undefined ? undefined : known.get(path);
    if (earlier?.level.hasOwnRules) rules.enter(path);
    if (!earlier || earlier.stamp !== this.stampFor(statAt(upper as string, path))) return undefined;
    const files = earlier.level.files.map((file) => ({ ...file, stats: statAt(workspace, file.path) ?? file.stats }));
    return { ...earlier.level, files };
  }

  private async look(folder: Folder): Promise<Level> {
    const { workspace, upper, objects, rules, tree, excluded, known } = this.request;
    const stats = folder.isTouched ? statAt(upper ?? workspace, folder.path) : undefined;
    const names = namesIn(workspace, folder.path);
    const candidates = upper ? namesIn(upper, folder.path) : names;
    const hasOwnRules = candidates.includes(".gitignore");
    const level: Level = { files: [], missing: [], ignored: [], repositories: [], folders: [], hasOwnRules };
    const touched: TreeEntry[] = [];
    rules.enter(folder.path);
    for (const name of candidates) {
      const path = childOf(folder.path, name);
      const own = excluded.has(path) ? undefined : statAt(workspace, path);
      if (!own) continue;
      if (name === ".git") {
        if (folder.path && this.isTouched(own)) level.repositories.push({ path: folder.path });
      } else if (folder.isMoved || this.isTouched(own)) touched.push({ path, stats: own });
      else if (own.isDirectory()) level.folders.push({ path, isTouched: false, isMoved: false });
    }
    if (!stats && touched.length === 0) return level;

    const inBase = await objects.list(tree, folder.path);
    // A Python environment may have any name.
    if (folder.path && inBase.size === 0 && names.includes(VENV_MARKER)) return level;
    const present = new Set(names);
    const gone = [...inBase].filter(([name]) => !present.has(name));
    await Promise.all([
      ...gone.map(([name, version]) => this.noteMissing(level, childOf(folder.path, name), version)),
      ...touched.map((entry) => this.classify(level, folder, entry, inBase.get(nameOf(entry.path)))),
    ]);
    const changedAtMs = stats?.ctimeMs ?? 0;
    this.found.changedAtMs = Math.max(this.found.changedAtMs, changedAtMs);
    if (upper && changedAtMs < this.settledBeforeMs) known.set(folder.path, { stamp: this.stampFor(stats), level });
    return level;
  }

  private async noteMissing(level: Level, path: string, version: Version): Promise<void> {
    const { objects, absent } = this.request;
    if (version.mode === MODE.submodule || absent.has(path)) return;
    if (version.mode !== MODE.tree) return void level.missing.push(path);
    const inside = [...(await objects.list(version.id))];
    await Promise.all(inside.map(([name, one]) => this.noteMissing(level, `${path}/${name}`, one)));
  }

  private async isWanted(level: Level, path: string, isFolder: boolean): Promise<boolean> {
    const { tracked, rules } = this.request;
    if ((isFolder ? this.trackedFolders : tracked).has(path)) return true;
    const verdict = await rules.judge(path, isFolder);
    if (verdict === "ignored") level.ignored.push(path);
    return verdict === "wanted";
  }

  private async classify(level: Level, parent: Folder, { path, stats }: TreeEntry, before?: Version): Promise<void> {
    if (before?.mode === MODE.submodule) return void level.repositories.push({ path, recorded: before.id });
    const [isFolder, isFile] = [stats.isDirectory(), stats.isFile() || stats.isSymbolicLink()];
    const isSameKind = before && (before.mode === MODE.tree ? isFolder : isFile);
    if (before && !isSameKind) await this.noteMissing(level, path, before);
    if (!isSameKind && !((isFolder || isFile) && (await this.isWanted(level, path, isFolder)))) return;
    const isMoved = parent.isMoved || (!this.request.upper && parent.isTouched);
    if (isFile) level.files.push({ path, stats, before: isSameKind ? before : undefined });
    else level.folders.push({ path, isTouched: true, isMoved });
  }
}

export async function surveyWorkspace(request: SurveyRequest): Promise<Survey> {
  const surveyor = new Surveyor(request);
  const top = statAt(request.workspace, "");
  if (top) await surveyor.visit({ path: "", isTouched: surveyor.isTouched(top), isMoved: false });
  surveyor.found.ignored.sort();
  return surveyor.found;
}
