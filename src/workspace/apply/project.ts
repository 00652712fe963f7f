// Locking the user's project, which is the first step of both applying and undoing.

import { messageOf, TangleError } from "../../base/errors.ts";
import { type FoundRepository, findRepository } from "../git/repository.ts";
import { isWithin } from "../tree/paths.ts";
import { removeTree } from "../tree/remove.ts";
import type { OpenFile } from "../tree/walk.ts";
import { Journal } from "./journal.ts";
import { lockFolder } from "./lock.ts";
import type { Action } from "./target-files.ts";

export interface WriteOptions {
  home: string;
  force?: boolean;
  /** Called if another apply or undo has to end first. */
  onWait?(): void;
  signal?: AbortSignal;
}

export interface LockedProject extends OpenFile {
  repository?: FoundRepository;
  /** The applies to this folder, to one inside it or to one that holds it, oldest first. */
  journals: Journal[];
}

/** Whether either folder lies inside the other. */
export const overlap = (one: string, other: string): boolean => isWithin(one, other) || isWithin(other, one);

/** `folder` is a real path. */
export async function lockProject(folder: string, { home, onWait, signal }: WriteOptions): Promise<LockedProject> {
  const repository = await findRepository(folder, signal);
  const top = repository?.git.workTree ?? folder;
  const lock = await lockFolder(top, onWait, signal);
  // Outside a repository, a folder inside this one has a lock of its own, so its applies are not ours to touch.
  const isUnderLock = (target: string): boolean =>
    target === top || (repository !== undefined && isWithin(target, top));
  const journals = Journal.all(home).filter(
    ({ summary: { target } }) => isUnderLock(target) && overlap(target, folder),
  );
  try {
    // Clear the journals of commands that were killed before they changed any file.
    for (const journal of journals) {
      if (journal.summary.state === "void") await journal.remove();
      else if (!journal.isInterrupted) await removeTree(journal.stageFolder);
    }
  } catch (thrown) {
    lock[Symbol.dispose]();
    throw thrown;
  }
  return { ...lock, repository, journals: journals.filter(({ summary }) => summary.state !== "void") };
}

/** Says what a failure to write means, when everything has been put back. */
export function explainFailure(action: Action, thrown: unknown): unknown {
  const error = TangleError.from(thrown);
  const what = `Nothing was ${action === "apply" ? "applied" : "undone"}`;
  if (error.code === "DISK_FULL" && error !== thrown) {
    return new TangleError("DISK_FULL", `${what}, because the disk is full`, {
      cause: error.advice.cause,
      nextStep: "Make room and try again.",
    });
  }
  if (error.code !== "INTERNAL") return thrown;
  return new TangleError("APPLY_CONFLICT", `${what}, because a file could not be read or written`, {
    cause: error.advice.cause ?? messageOf(thrown),
    nextStep: "Check the folder's permissions and try again.",
  });
}
