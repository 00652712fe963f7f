// Merges an agent's changes into the user's files: all of them, or none.
import { readlinkSync } from "node:fs";
import { TangleError } from "../../base/errors.ts";
import type { ChangeSet } from "../changes/store.ts";
import { MODE } from "../git/objects.ts";
import type { Git } from "../git/run.ts";
import { ancestorsOf, fold, foldersOf, namePaths, onDisk, within } from "../tree/paths.ts";
import { statAt } from "../tree/walk.ts";
import { readLinkBlob, refuseEscapingLinks, refuseUnsafe, refuseUnsafePaths } from "./guard.ts";
import { forgetOldJournals, Journal } from "./journal.ts";
import { followPointers } from "./large-files.ts";
import { type Histories, type Plan, planApply, readHistories } from "./plan.ts";
import { explainFailure, type LockedProject, lockProject, type WriteOptions } from "./project.ts";
import { refuseDuringGitOperation, refuseOtherProject, refuseOutsideSparseCheckout } from "./refusals.ts";
import { conflictError, TargetFiles } from "./target-files.ts";
import { Transaction } from "./transaction.ts";
import { targetFolder, unpackChanges } from "./unpack-changes.ts";

export interface WorkingTreeRequest extends WriteOptions {
  changes: ChangeSet;
  /** The folder that the workspace stands for. */
  target: string;
  baseUrl?: string;
  /** Also bring back what the user took out of an earlier result. */
  withRejected?: boolean;
  /** Write no other paths than these. */
  only?: string[];
  /** The changes' objects, with those of an earlier result. */
  download(applied: string | undefined): Promise<ReadableStream<Uint8Array>>;
  /** Called when all the changes are in place, before anybody else can undo that. */
  onApplied?(): Promise<unknown>;
}

export interface Applied {
  files: string[];
  /** Files that lack some of the changes, because the user took that out of an earlier result. */
  rejected: string[];
  notes: string[];
}

export async function applyToWorkingTree(request: WorkingTreeRequest): Promise<Applied> {
  const root = targetFolder(request.target);
  using project = await lockProject(root, request);
  try {
    const recovered = await finishInterrupted(project, request);
    const { files, rejected, notes } = await applyAfresh(root, project, request);
    if (rejected.length === 0) await request.onApplied?.();
    await forgetOldJournals(request.home, root);
    return {
      files: [...new Set([...recovered.files, ...files])].sort(),
      rejected,
      notes: [...recovered.notes, ...notes],
    };
  } catch (thrown) {
    throw explainFailure("apply", thrown);
  }
}

/** Returns the files, if it is these same changes that were interrupted. */
async function finishInterrupted(
  { journals, repository, fd }: LockedProject,
  { changes, force = false }: WorkingTreeRequest,
): Promise<Omit<Applied, "rejected">> {
  const recovered: Omit<Applied, "rejected"> = { files: [], notes: [] };
  for (const journal of journals) {
    const { state, target } = journal.summary;
    if (!journal.isInterrupted) continue;
    if (!force) await refuseDuringGitOperation(target, repository, []);
    const transaction = new Transaction(journal, fd, force);
    await transaction.load();
    const action = state === "undoing" ? "undo" : "apply";
    // Somebody who cleared up after the kill, as with `git checkout .`, does not want the other half.
    const wasDiscarded = action === "apply" && (await transaction.hasRevertedFiles());
    try {
      await (action === "undo" || wasDiscarded ? transaction.undo() : transaction.finish());
      const outcome = wasDiscarded
        ? "you had begun to take it back, so the rest has been undone"
        : "has now been finished";
      recovered.notes.push(`An earlier ${action} in ${target} was interrupted, and ${outcome}.`);
      if (journal.summary.changes.result === changes.result) recovered.files.push(...transaction.applied);
    } catch (thrown) {
      const files = thrown instanceof TangleError && thrown.advice.details?.files;
      if (!Array.isArray(files)) throw thrown;
      const what = `An earlier ${action} in ${target} was interrupted, and your edits to ${namePaths(files)} conflict with the rest of it`;
      if (!force) {
        const nextStep = "Undo it, or pass --force to leave it as far as it came.";
        throw new TangleError("APPLY_CONFLICT", what, { nextStep, fix: "tangle undo", details: { files } });
      }
      journal.setState("applied");
      recovered.notes.push(`${what}. It was left as far as it came.`);
    }
  }
  return recovered;
}

function notesOn(untracked: string[], pointers: string[]): string[] {
  return [
    untracked.length > 0 &&
      `The agent took ${namePaths(untracked)} out of git, but not off the disk. To do the same, use \`git rm --cached\`.`,
    pointers.length > 0 &&
      `Your Git LFS store lacks the content of ${namePaths(pointers)}. To fetch it, use \`git lfs pull\`.`,
  ].filter((note) => typeof note === "string");
}

async function applyAfresh(
  root: string,
  { journals, repository, fd }: LockedProject,
  request: WorkingTreeRequest,
): Promise<Applied> {
  const { home, baseUrl, force = false, withRejected = false, signal } = request;
  const { id, workId = id, base, result } = request.changes;
  // The engine knows only what was last applied anywhere, and may have missed that.
  const earlier = journals.findLast(
    ({ summary }) => summary.state === "applied" && summary.target === root && summary.changes.workId === workId,
  );
  const applied = earlier?.summary.changes.base === base ? earlier.summary.changes.result : request.changes.applied;
  if (result === base && !applied) return { files: [], rejected: [], notes: [] };

  const changes = { id, workId, base, result, applied };
  const startedAt = Math.max(Date.now(), (journals.at(-1)?.summary.startedAt ?? 0) + 1);
  const journal = Journal.begin(home, { target: root, startedAt, baseUrl, changes });
  try {
    const transaction = new Transaction(journal, fd, force);
    const { contents } = transaction;
    await unpackChanges({ ...contents.git, signal }, { changes, pack: await request.download(applied) });
    const histories = await readHistories(contents.git, changes);
    refuseUnsafePaths([...histories.keys()]);
    const isWanted = request.only && within(request.only);
    for (const path of histories.keys()) if (isWanted?.(path) === false) histories.delete(path);
    const untracked = (request.changes.untracked ?? []).filter(
      (path) => histories.has(path) && !histories.get(path)?.result,
    );
    for (const path of untracked) histories.delete(path);
    contents.have([...histories.values()].flatMap((history) => Object.values(history)));
    const notes = notesOn(untracked, await followPointers(contents, repository, histories));
    if (!force) {
      await Promise.all([
        refuseOtherProject(contents, root, repository, { ...request.changes, applied }),
        refuseDuringGitOperation(root, repository, histories.keys()),
      ]);
    }

    for (let looks = 1; ; looks++) {
      const target = new TargetFiles(root);
      const readings = await target.read(contents, histories.keys(), force);
      const plan = await planApply(contents, target, histories, withRejected);
      await guardLinks(contents.git, target, histories, plan);
      const conflicts = [...plan.conflicts, ...(await target.findObstacles(plan.edits))];
      if (conflicts.length === 0) {
        if (plan.edits.size > 0) await transaction.start(plan.edits, readings, signal);
        return { files: [...plan.edits.keys()], rejected: plan.rejected.sort(), notes };
      }
      await refuseOutsideSparseCheckout(root, repository, conflicts);
      if (!(await target.isWorthAnotherLook(looks, conflicts))) throw conflictError("apply", conflicts);
    }
  } finally {
    if (journal.summary.state === "void") await journal.remove();
  }
}

/** Checks links applied earlier too, because a new link can change where an old one leads. */
async function guardLinks(git: Git, target: TargetFiles, histories: Histories, plan: Plan): Promise<void> {
  const { edits, conflicts } = plan;
  const written = [...edits.keys()].filter((path) => edits.get(path));
  const staysLink = (path: string): boolean => !histories.has(path) && target.stat(path)?.isSymbolicLink() === true;
  const isLinked = new Set([...foldersOf([...written, ...conflicts])].filter(staysLink));
  const throughLinks = [...written, ...conflicts].filter(within(isLinked));
  const nextStep = "Put a folder in the link's place and apply again, or apply with --branch <name>.";
  refuseUnsafe(throughLinks, `They would be written through your symbolic link ${namePaths([...isLinked])}`, nextStep);

  const { root } = target;
  const links = [...histories].filter(([, { result }]) => result?.mode === MODE.link).map(([path]) => path);
  const newLinks = new Map([...edits].filter(([, to]) => to?.mode === MODE.link).map(([path, to]) => [fold(path), to]));
  await refuseEscapingLinks(links, async (path) => {
    const planned = edits.has(path) ? edits.get(path) : newLinks.get(fold(path));
    if (planned?.mode === MODE.link) return readLinkBlob(git, planned);
    const isReplaced = [...ancestorsOf(path), path].some((at) => edits.has(at));
    return !isReplaced && statAt(root, path)?.isSymbolicLink() ? readlinkSync(onDisk(root, path)) : undefined;
  });
}
