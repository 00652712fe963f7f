// Takes back the last apply in a folder, and keeps the edits that were made since.
import { createWriteStream, existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { TangleError } from "../../base/errors.ts";
import { findRepository } from "../git/repository.ts";
import { gitOutput } from "../git/run.ts";
import { isWithin } from "../tree/paths.ts";
import { Journal, type Summary } from "./journal.ts";
import { explainFailure, lockProject, overlap, type WriteOptions } from "./project.ts";
import { refuseDuringGitOperation } from "./refusals.ts";
import { Transaction } from "./transaction.ts";

export interface UndoRequest extends WriteOptions {
  folder: string;
  /** Tells the engine to keep the work again. False if it cannot, as when the sandbox is gone. */
  markUnapplied(summary: Summary): Promise<boolean>;
}

export interface Undone {
  target: string;
  files: string[];
  /** Where the work was saved, if the engine may no longer have it. */
  patch?: string;
}

const canBeUndone = ({ summary }: Journal): boolean => summary.state !== "void" && summary.state !== "undone";

const nothingToUndo = (folder: string): TangleError =>
  new TangleError("NOT_FOUND", `There is no apply to undo in ${folder}`, {
    nextStep: "Run this in the folder that the changes were applied to. A branch is deleted with `git branch -D`.",
  });

const changesAreAbsent = (target: string): TangleError =>
  new TangleError("APPLY_REFUSED", `Nothing was undone, because the files in ${target} hold none of the last apply`, {
    cause: "you have taken it back already, or it is on another branch",
    nextStep: "Go back to that branch, or pass --force to forget that apply.",
    details: { reason: "not-in-files" },
  });

/** Where the last apply went that concerns the folder: to it, to a folder above it, or within its repository. */
async function lastTarget(folder: string, { home, signal }: WriteOptions): Promise<string> {
  const top = (await findRepository(folder, signal))?.git.workTree;
  const concernsFolder = ({ summary: { target } }: Journal): boolean =>
    top ? isWithin(target, top) && overlap(target, folder) && existsSync(target) : isWithin(folder, target);
  return Journal.all(home).filter(canBeUndone).findLast(concernsFolder)?.summary.target ?? folder;
}

export async function undoLastApply(request: UndoRequest): Promise<Undone> {
  const { force = false, signal } = request;
  const folder = realpathSync(request.folder);
  const target = await lastTarget(folder, request);
  using project = await lockProject(target, request);
  try {
    const journal = project.journals.filter(canBeUndone).findLast(({ summary }) => summary.target === target);
    if (!journal) throw nothingToUndo(folder);
    if (!force) {
      const paths = journal.readEdits().files.map(({ path }) => path);
      await refuseDuringGitOperation(target, project.repository, paths);
    }
    const transaction = new Transaction(journal, project.fd, force);
    await transaction.load();
    const undone: Undone = { target, files: [] };
    await transaction.undo(async (paths) => {
      if (paths.length === 0 && !journal.isInterrupted && !force) throw changesAreAbsent(target);
      undone.files = paths.sort();
      signal?.throwIfAborted();
      if (await request.markUnapplied(journal.summary)) return;
      const { base, result } = journal.summary.changes;
      undone.patch = join(journal.folder, "changes.patch");
      const patch = gitOutput(transaction.contents.git, ["diff-tree", "-r", "--patch", "--binary", base, result]);
      await pipeline(patch, createWriteStream(undone.patch));
    });
    return undone;
  } catch (thrown) {
    throw explainFailure("undo", thrown);
  }
}
