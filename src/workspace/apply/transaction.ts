// Brings all the files of one apply to "applied", or back, while the user goes on saving them.
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { errnoOf, messageOf, TangleError } from "../../base/errors.ts";
import { type Edits, sameVersion } from "../git/objects.ts";
import { formatOf } from "../git/repository.ts";
import { foldersOf, namePaths } from "../tree/paths.ts";
import { removeTree } from "../tree/remove.ts";
import { Contents, type FileVersion, type Reading } from "./contents.ts";
import type { FileEdit, FileEdits, Journal, Step } from "./journal.ts";
import { merge, mergeSaves, type State } from "./merge.ts";
import { type Outcome, StagingFolder } from "./staging-folder.ts";
import { type Action, conflictError, TargetFiles } from "./target-files.ts";

/** How often in a row a file may be saved between our reading and replacing it. */
const MAX_MISSES = 500;

/** What the user wrote to a file in the instant that a swap took it away. */
interface DisplacedSave {
  path: string;
  save: FileVersion;
  /** The version to merge the save against: its replacement as first written, less the part that is to stay. */
  ancestor: State;
}

type Wanted = (file: FileEdit) => boolean;

export class Transaction {
  readonly contents: Contents;
  private readonly staging: StagingFolder;
  private readonly root: string;
  private files = new Map<string, FileEdit>();
  private folders: Omit<FileEdits, "files"> = { newFolders: [], folderModes: {} };
  /** By the id of the swap that displaced each. */
  private readonly displaced = new Map<string, DisplacedSave>();

  /** `lock` is the descriptor of the target's lock. */
  constructor(
    readonly journal: Journal,
    lock: number,
    private readonly force: boolean,
  ) {
    const { folder, summary, stageFolder } = journal;
    const [kept, scratch] = [join(folder, "contents"), join(folder, "scratch")];
    rmSync(scratch, { recursive: true, force: true });
    for (const made of [kept, scratch]) mkdirSync(made, { recursive: true });
    this.root = summary.target;
    this.contents = new Contents({ gitDir: join(folder, "git"), lock }, formatOf(summary.changes.base), kept, scratch);
    this.staging = new StagingFolder(this.root, stageFolder, this.contents);
  }

  /** The paths that have their edit now. */
  get applied(): string[] {
    return [...this.files.values()].filter(({ isApplied }) => isApplied).map(({ path }) => path);
  }

  /** Makes the edits, which were planned on `readings`. Until the first file changes, `signal` can stop it. */
  async start(edits: Edits, readings: Map<string, Reading>, signal?: AbortSignal): Promise<void> {
    const target = new TargetFiles(this.root);
    const stagedPath = await this.staging.checkOut(edits);
    const steps: Step[] = [];
    for (const [path, version] of edits) {
      const { version: before, stamp } = readings.get(path) as Reading;
      const staged = version && this.staging.ready(stagedPath(path), before?.access);
      const after = staged && (await this.contents.read(this.staging.folder, staged.path, true)).version;
      this.files.set(path, { path, before, after, isApplied: false });
      steps.push({ id: String(steps.length), path, from: before, to: after, stamp, staged, applies: true });
    }
    const folders = [...foldersOf(edits.keys())].map((folder) => [folder, target.stat(folder)] as const);
    this.folders = {
      newFolders: folders.flatMap(([folder, stats]) => (stats?.isDirectory() ? [] : folder)),
      folderModes: Object.fromEntries(
        folders.flatMap(([folder, stats]) => (stats?.isDirectory() ? [[folder, stats.mode & 0o7777]] : [])),
      ),
    };
    signal?.throwIfAborted();
    this.save();
    await this.carryOut("apply", steps);
  }

  /** Reads the journal, and finds out how far a command that was killed had come. */
  async load(): Promise<void> {
    const { files, ...folders } = this.journal.readEdits();
    this.files = new Map(files.map((file) => [file.path, file]));
    this.folders = folders;
    const steps = this.journal.readSteps();
    this.contents.have(files.flatMap(({ before, after }) => [before, after]));
    if (existsSync(this.staging.folder)) await this.review(steps, (step) => this.staging.outcomeOf(step));
    else {
      // Something like `git clean` took the staging folder, so only the files themselves can tell.
      const now = await new TargetFiles(this.root).read(this.contents, this.files.keys(), true);
      await this.review(steps, async ({ path, to }) => (sameVersion(now.get(path)?.version, to) ? "done" : "not-done"));
    }
    await this.reach("apply", ({ isApplied }) => isApplied);
    if (this.journal.isInterrupted) await this.cleanUp();
  }

  /** Whether a file that was given its edit is now exactly as it was before. */
  async hasRevertedFiles(): Promise<boolean> {
    const now = await new TargetFiles(this.root).read(this.contents, this.applied, true);
    return [...now].some(([path, { version }]) => sameVersion(version, this.files.get(path)?.before));
  }

  /** Makes every edit that is not made yet. */
  finish(): Promise<void> {
    return this.carryOut("apply", []);
  }

  /** Takes back every edit that was made. Once it is known that nothing conflicts, `beforeWriting` is told the paths. */
  async undo(beforeWriting?: (paths: string[]) => Promise<void>): Promise<void> {
    try {
      const made = this.dueFor(() => false);
      const steps = await this.planEdits("undo", made);
      await beforeWriting?.(steps.map(({ path }) => path));
      await this.carryOut("undo", steps);
    } finally {
      if (!this.journal.isInterrupted) await removeTree(this.staging.folder);
    }
  }

  /** All or nothing: on a failure, the files are brought back to how they stood. */
  private async carryOut(action: Action, firstSteps: Step[]): Promise<void> {
    const [stateAtStart, appliedAtStart] = [this.journal.summary.state, new Set(this.applied)];
    this.journal.setState(action === "apply" ? "applying" : "undoing");
    try {
      await this.take(firstSteps);
      await this.reach(action, () => action === "apply");
    } catch (thrown) {
      try {
        await this.reach(action, ({ path }) => appliedAtStart.has(path));
        await this.cleanUp();
        this.journal.setState(stateAtStart);
      } catch {
        throw interrupted(action, thrown);
      }
      throw thrown;
    }
    await this.cleanUp();
    this.journal.setState(action === "apply" ? "applied" : "undone");
  }

  /** Plans and swaps until each file has its edit or lacks it, as `wanted` says, and every displaced save is back. */
  private async reach(action: Action, wanted: Wanted): Promise<void> {
    for (let misses = 0, isFirstTry = true; ; ) {
      const due = this.dueFor(wanted);
      if (due.length === 0 && this.displaced.size === 0) return;
      if (misses > MAX_MISSES) throw keepsChanging([...this.displaced.values(), ...due].map(({ path }) => path));
      // Files that are being saved go one at a time, which leaves the least time between reading and replacing.
      const batch = isFirstTry ? due : due.slice(0, 1);
      isFirstTry &&= this.displaced.size > 0;
      await this.take(this.displaced.size > 0 ? await this.planRestore() : await this.planEdits(action, batch));
      misses = this.dueFor(wanted).length < due.length ? 0 : misses + 1;
    }
  }

  private dueFor(wanted: Wanted): FileEdit[] {
    return [...this.files.values()].filter((file) => file.isApplied !== wanted(file));
  }

  private async take(steps: Step[]): Promise<void> {
    if (steps.length === 0) return;
    this.journal.logSteps(steps);
    try {
      this.staging.swapAll(steps, this.folders.folderModes);
    } finally {
      await this.review(steps, (step) => this.staging.outcomeOf(step));
    }
  }

  /** Records what became of each step: made, not made, or made at the cost of a save that must be restored. */
  private async review(steps: Step[], outcomeOf: (step: Step) => Promise<Outcome>): Promise<void> {
    for (const step of steps) {
      const { id, path, from, to } = step;
      const outcome = await outcomeOf(step);
      if (outcome === "not-done") continue;
      if ("restores" in step) this.displaced.delete(step.restores);
      if (outcome !== "done") {
        // An edit that displaced a save is taken out again, to be merged afresh. A restored save stays.
        this.displaced.set(id, { path, save: outcome.save, ancestor: "restores" in step ? from : to });
      } else if ("applies" in step) {
        const versions = step.applies && { before: from, after: to };
        this.files.set(path, { ...(this.files.get(path) as FileEdit), ...versions, isApplied: step.applies });
      }
    }
  }

  /** Plans to make each edit that is not made, and to take back each that is. */
  private async planEdits(action: Action, due: FileEdit[]): Promise<Step[]> {
    await this.contents.extract(due.flatMap(({ before, after }) => [before, after]));
    const paths = due.map(({ path }) => path);
    for (let round = 1; ; round++) {
      const target = new TargetFiles(this.root);
      const readings = await target.read(this.contents, paths, this.force);
      const edits: Edits = new Map();
      const conflicts: string[] = [];
      for (const { path, before, after, isApplied } of due) {
        const now = readings.get(path)?.version;
        const [from, to] = isApplied ? [after, before] : [before, after];
        const merged = await merge(this.contents, from, now, to);
        if (merged === "conflict") conflicts.push(path);
        else if (!sameVersion(merged, now)) edits.set(path, merged);
      }
      conflicts.push(...(await target.findObstacles(edits)));
      if (conflicts.length > 0) {
        if (await target.isWorthAnotherLook(round, conflicts)) continue;
        throw conflictError(action, conflicts);
      }
      await this.contents.extract([...edits.values()]);
      const steps = due.flatMap(({ path, isApplied }) =>
        edits.has(path)
          ? { ...this.swapFor(path, readings.get(path) as Reading, edits.get(path)), applies: !isApplied }
          : [],
      );
      for (const file of due) if (!edits.has(file.path)) file.isApplied = !file.isApplied;
      return steps;
    }
  }

  private async planRestore(): Promise<Step[]> {
    for (const [id, { path, save, ancestor }] of this.displaced) {
      const now = await this.contents.read(this.root, path, true);
      const merged = await mergeSaves(this.contents, ancestor, save, now.version);
      await this.contents.extract([merged]);
      if (!sameVersion(merged, now.version)) return [{ ...this.swapFor(path, now, merged), restores: id }];
      this.displaced.delete(id);
    }
    return [];
  }

  private swapFor(path: string, { version: from, stamp }: Reading, to: State): Omit<Step, "applies" | "restores"> {
    const id = crypto.randomUUID();
    const staged = to && this.staging.ready(this.staging.write(id, to), from?.access ?? to.access);
    return { id, path, from, to, stamp, staged };
  }

  private save(): void {
    this.journal.saveEdits({ files: [...this.files.values()], ...this.folders });
  }

  /** The staging folder goes only when no save is left in it, and the journal no longer needs it to tell what was done. */
  private async cleanUp(): Promise<void> {
    const files = [...this.files.values()];
    const removed = files.filter(({ isApplied, after }) => isApplied && !after).map(({ path }) => path);
    const withdrawn = files.filter(({ isApplied, before }) => !isApplied && !before).map(({ path }) => path);
    const isNew = new Set(this.folders.newFolders);
    this.staging.removeEmptied(removed, () => true);
    this.staging.removeEmptied(withdrawn, (folder) => isNew.has(folder));
    this.save();
    await removeTree(this.staging.folder);
    await removeTree(this.contents.scratch);
    mkdirSync(this.contents.scratch);
  }
}

const keepsChanging = (files: string[]): TangleError =>
  new TangleError("APPLY_CONFLICT", `Nothing was changed, because of ${namePaths(files)}`, {
    cause: "It is saved too often to be merged, or another file's name differs from it only in case.",
    nextStep: "Stop the program that writes it, or rename the other file, and try again.",
    details: { files },
  });

function interrupted(action: Action, thrown: unknown): TangleError {
  const code = ["ENOSPC", "EDQUOT"].includes(errnoOf(thrown) ?? "") ? "DISK_FULL" : "APPLY_CONFLICT";
  const goOn = action === "apply" ? "apply again to finish, or undo to take it back" : "undo again to finish";
  return new TangleError(code, `The ${action} stopped part of the way, with every file whole`, {
    cause:
      thrown instanceof TangleError
        ? `${namePaths((thrown.advice.details?.files ?? []) as string[])} changed meanwhile`
        : messageOf(thrown),
    nextStep: `Put that right, then ${goOn}.`,
    fix: "tangle undo",
  });
}
